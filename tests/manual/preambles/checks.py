from _line import bh, comm, data, line, model, np, prior

result = bh.calibrate(model, data, seed=1, ess=100)
runs = bh.simulate(line, bh.design(prior, 100, seed=1))
temperatures = np.linspace(0.1, 0.4, 5)
