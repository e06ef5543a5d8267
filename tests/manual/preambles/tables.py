import pandas as pd
from _line import bh, np, outputs, prior, theta, y

names = list("uvwxyz")
table = pd.DataFrame({"mean": y}, index=names)
covariance = pd.DataFrame(0.01 * np.eye(6), index=names[::-1], columns=names[::-1])
table_of_runs = pd.DataFrame(np.hstack([theta, outputs]), columns=[*prior, *names])
