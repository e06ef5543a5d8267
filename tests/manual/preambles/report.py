from _line import bh, data, simulator, stats

model = bh.Model(simulator, {"norm": stats.uniform(), "Tswitch": stats.uniform()})
result = bh.calibrate(model, data, seed=1, ess=100)
