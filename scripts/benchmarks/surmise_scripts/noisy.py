"""A table with Monte Carlo errors: ln of three hadrons' spectra. 8 parameters, 300 runs, 60 bins."""

import numpy as np
from scipy import stats
from surmise import calibrator, emulator, set_RNG

rng = np.random.default_rng(3)
set_RNG(rng)

# Three ln yields, a temperature, a flow velocity, and three powers of the tail.
low = np.array([4.5, 2.5, 1.5, 0.12, 0.2, 7.0, 7.0, 8.0])
high = np.array([5.5, 3.5, 2.5, 0.18, 0.5, 11.0, 11.0, 14.0])
MASSES = np.array([0.14, 0.49, 0.94])


def log_spectra(x, theta):
    species, momentum = x[:, 1].astype(int), x[:, :1]
    mass, power = MASSES[species, None], theta.T[5 + species]
    slope = theta[:, 3] + mass * theta[:, 4] ** 2 / 2
    return theta.T[species] - power * np.log1p((np.hypot(momentum, mass) - mass) / (power * slope))


class prior:
    def rnd(count):
        return rng.uniform(low, high, (count, len(low)))

    def lpdf(theta):
        return np.where(((theta >= low) & (theta <= high)).all(axis=1, keepdims=True), 0.0, -np.inf)


x = np.array([[momentum, species] for species in range(3) for momentum in np.linspace(0.2, 3, 20)])
theta = stats.qmc.scale(stats.qmc.LatinHypercube(len(low), rng=rng).random(300), low, high)
events = rng.choice([10_000, 40_000, 160_000], 300)
simsd = (1 + x[:, :1]) / np.sqrt(events)
f = rng.normal(log_spectra(x, theta), simsd)
truth = log_spectra(x, low + (high - low) * rng.uniform(0.3, 0.7, (1, len(low))))[:, 0]
yvar = np.full(len(x), 0.08**2)
y = rng.normal(truth, np.sqrt(yvar))

emu = emulator(x=x, theta=theta, f=f, method="PCSK", args={"simsd": simsd, "numpcs": 10})
args = {"sampler": "PTLMC", "nChains": 32, "samplesPerChain": 2000, "nSamples": 64_000, "theta0": None}
args |= {"nTemperatures": 2, "maxTemperature": 2, "verbose": False}  # enough for a single mode
cal = calibrator(emu=emu, x=x, y=y, yvar=yvar, thetaprior=prior, method="directbayeswoodbury", args=args)
print(cal.theta.mean(), np.sqrt(cal.theta.var()), sep="\n")
