"""A complete table: two resonances on a falling background. 8 parameters, 300 runs, 60 bins."""

import numpy as np
from scipy import stats
from surmise import calibrator, emulator, set_RNG

rng = np.random.default_rng(1)
set_RNG(rng)

# The background's height and slope, then each resonance's height, mass and width.
low = np.array([8.0, 0.25, 2.0, 2.7, 1.4, 1.0, 6.2, 1.8])
high = np.array([12.0, 0.45, 4.0, 3.3, 2.0, 3.0, 6.8, 2.6])


def spectrum(x, theta):
    background = theta[:, 0] * np.exp(-x * theta[:, 1])
    peaks = (
        height / (1 + (2 * (x - mass) / width) ** 2) for height, mass, width in theta.T[2:].reshape(2, 3, -1)
    )
    return background + sum(peaks)


class prior:
    def rnd(count):
        return rng.uniform(low, high, (count, len(low)))

    def lpdf(theta):
        return stats.uniform.logpdf(theta, low, high - low).sum(axis=1, keepdims=True)


x = np.linspace(0.2, 10, 60)[:, None]
theta = stats.qmc.scale(stats.qmc.LatinHypercube(len(low), rng=rng).random(300), low, high)
truth = spectrum(x, low + (high - low) * rng.uniform(0.3, 0.7, (1, len(low))))[:, 0]
yvar = (0.05 * truth) ** 2
y = rng.normal(truth, np.sqrt(yvar))

emu = emulator(x=x, theta=theta, f=spectrum(x, theta), method="PCGP")
args = {"sampler": "PTLMC", "nChains": 32, "samplesPerChain": 1000, "nSamples": 32_000, "theta0": None}
args |= {"nTemperatures": 2, "maxTemperature": 2, "verbose": False}  # enough for a single mode
cal = calibrator(emu=emu, x=x, y=y, yvar=yvar, thetaprior=prior, method="directbayeswoodbury", args=args)
print(cal.theta.mean(), np.sqrt(cal.theta.var()), sep="\n")
