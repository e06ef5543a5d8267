"""A table with missing entries: a decay chain whose runs may stop early. 8 parameters, 300 runs, 60 rates."""

import numpy as np
from scipy import stats
from surmise import calibrator, emulator, set_RNG

rng = np.random.default_rng(2)
set_RNG(rng)

# Three decay constants, three first amounts, a branching ratio and a background.
low = np.array([0.8, 0.35, 0.10, 8.0, 1.0, 0.5, 0.6, 0.05])
high = np.array([1.2, 0.55, 0.20, 12.0, 3.0, 1.5, 1.0, 0.25])
NUCLIDES = ["parent", "daughter", "granddaughter"]


def rates(x, theta):
    a, b, c, first, second, third, branching, background = theta.T
    time = x[:, :1].astype(float)
    ea, eb, ec = np.exp(-a * time), np.exp(-b * time), np.exp(-c * time)
    fed = branching * first * a / (b - a)
    last = third * ec + b * (fed * (ea - ec) / (c - a) + (second - fed) * (eb - ec) / (c - b))
    decays = [a * first * ea, b * (fed * ea + (second - fed) * eb), c * last]
    return background + np.select([x[:, 1:] == name for name in NUCLIDES], decays)


class prior:
    def rnd(count):
        return low + (high - low) * rng.beta(2, 2, (count, len(low)))

    def lpdf(theta):
        return stats.beta.logpdf(theta, 2, 2, low, high - low).sum(axis=1, keepdims=True)


x = np.array([[time, name] for name in NUCLIDES for time in np.linspace(0.2, 8, 20)], dtype=object)
theta = stats.qmc.scale(stats.qmc.LatinHypercube(len(low), rng=rng).random(300), low, high)
f = rates(x, theta)
stopped_at = np.where(rng.random(300) < 0.3, rng.uniform(4, 8, 300), np.inf)
f[(x[:, :1].astype(float) > stopped_at) | (rng.random(f.shape) < 0.02)] = np.nan
truth = rates(x, low + (high - low) * rng.uniform(0.3, 0.7, (1, len(low))))[:, 0]
yvar = (0.05 * truth + 0.02) ** 2
y = rng.normal(truth, np.sqrt(yvar))

emu = emulator(x=x, theta=theta, f=f, method="PCGPwM")
args = {"sampler": "PTLMC", "nChains": 32, "samplesPerChain": 1000, "nSamples": 32_000, "theta0": None}
args |= {"nTemperatures": 2, "maxTemperature": 2, "verbose": False}  # enough for a single mode
cal = calibrator(emu=emu, x=x, y=y, yvar=yvar, thetaprior=prior, method="directbayeswoodbury", args=args)
print(cal.theta.mean(), np.sqrt(cal.theta.var()), sep="\n")
