"""surmise and pocoMC on the JETSCAPE tables."""

from typing import Any

import numpy as np
from sims_data import Sims

import bandhpc as bh
from bandhpc.core.arrays import Floats

# surmise 1.0 wants these spelt out. They are the defaults of its earlier releases, with every draw kept.
PTLMC = {"nTemperatures": 32, "maxTemperature": 30, "nChains": 16, "samplesPerChain": 400, "nSamples": 6400}


def surmise_emulator(
    theta: Floats, outputs: Floats, method: str, components: int | None = None, **arguments: Any
) -> Any:
    """With its default threshold for components, or with one that keeps about this many."""
    import surmise
    from surmise.emulation import emulator

    surmise.set_RNG(np.random.default_rng(0))
    if components and method == "PCSK":
        arguments["numpcs"] = components
    elif components:
        standard = (outputs - np.nanmean(outputs, axis=0)) / np.nanstd(outputs, axis=0)
        singular = np.linalg.svd(np.nan_to_num(standard), compute_uv=False)
        threshold = singular[components - 1] * singular[components]
        arguments["epsilon" if method == "PCGP" else "epsilonPC"] = threshold
    x = np.arange(outputs.shape[1], dtype=float)[:, None]
    return emulator(x=x, theta=theta, f=outputs.T, method=method, args=arguments)


def surmise_chains(sims: Sims, emulator: Any, seed: int) -> Floats:
    """(chain, draw, p), from an emulator of the outputs over the data's sd."""
    import surmise
    from surmise.calibration import calibrator

    rng, (low, high) = np.random.default_rng(seed), sims.bounds

    class Prior:
        @staticmethod
        def rnd(count: int) -> Floats:
            return rng.uniform(low, high, (count, len(low)))

        @staticmethod
        def lpdf(theta: Floats) -> Floats:
            return np.where(((theta >= low) & (theta <= high)).all(axis=-1), 0.0, -np.inf).reshape(-1, 1)

    surmise.set_RNG(rng)
    calibrated = calibrator(
        emu=emulator,
        y=sims.data.y / sims.data.sd,
        x=np.arange(len(sims.data), dtype=float)[:, None],
        yvar=np.ones(len(sims.data)),
        thetaprior=Prior,
        method="directbayes",  # the default; with the gradients of directbayeswoodbury it is slower to start
        args={"sampler": "PTLMC", "theta0": None, "verbose": False, **PTLMC},
    )
    return calibrated.info["thetarnd"].reshape(PTLMC["nChains"], -1, len(low))


def pocomc_run(sims: Sims, posterior: bh.Posterior) -> tuple[Floats, Floats, float]:
    """Draws, their weights and ln Z, with default settings."""
    import pocomc

    prior = pocomc.Prior(list(sims.prior.values()))
    sampler = pocomc.Sampler(prior, posterior.log_likelihood, vectorize=True, random_state=0)
    sampler.run(progress=False)
    draws, weights, *_ = sampler.posterior()
    return draws, weights / weights.sum(), float(sampler.evidence()[0])
