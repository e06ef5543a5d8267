"""The other samplers, each with its best fair settings.

All but surmise get our likelihood, in the coordinates z that make the prior a standard normal. A driver runs in
stages of growing length. After each it yields a function that sums the run up, and is called off the clock.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import ceil
from typing import Any

import numpy as np
from scipy.special import ndtri, softmax

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.core.marginal import log_normal
from bandhpc.sampling.diagnostics import variance_of_mean

EVIDENCE_ERROR = 0.1
GROWTH = 1.2  # of a run, from one stage to the next
CULLS, STEPS_A_CULL = 3, 40
NUTS_WARM_UP, NUTS_CHUNK = 200, 25
LEAN_NAUTILUS = {"n_live": 500, "n_update": 1500, "n_batch": 500, "discard": True}
# surmise 1.0 wants its sizes spelt out, and the default has those of its earlier releases. One mode needs few
# temperatures. Its gradients cost up to 0.2 s a call, however few the points, which makes the start slow.
FEW_TEMPERATURES = {"nTemperatures": 4, "maxTemperature": 2, "nChains": 28}
PTLMC = {
    "surmise": ("directbayes", FEW_TEMPERATURES),
    "surmise-gradients": ("directbayeswoodbury", FEW_TEMPERATURES),
    "surmise-default": ("directbayes", {"nTemperatures": 32, "maxTemperature": 30, "nChains": 16}),
}


@dataclass(frozen=True)
class Density:
    log_likelihood: Callable[[Floats], Floats]  # (B, p) -> (B,)
    prior: bh.Prior  # of independent parameters

    @classmethod
    def of(cls, model: bh.Model, data: bh.Data) -> Density:
        posterior = bh.Posterior(model, data)
        return cls(posterior.log_likelihood, posterior.prior)

    def at(self, z: Floats) -> Floats:
        return self.log_likelihood(self.prior.theta(z))


@dataclass(frozen=True)
class Stage:
    theta: Floats
    weights: Floats  # that add up to 1
    ess: float  # by the run's own count, pooled over parameters
    log_evidence: float = np.nan
    error: float = np.nan  # that it claims for that
    burnt: float | None = None  # the share of the time that went to discarded steps, if not the first stage
    note: str = ""

    @classmethod
    def weighted(cls, theta: Floats, log_weights: Floats, log_evidence: float, error: float) -> Stage:
        weights = softmax(log_weights)
        return cls(theta, weights, float(1 / (weights**2).sum()), float(log_evidence), float(error))

    @classmethod
    def of_chains(cls, chains: Floats, **more: Any) -> Stage:
        """(chain, draw, p). Chains that trade states each look uncorrelated, so their mean is judged."""
        series, theta = np.moveaxis(chains, 2, 0), chains.reshape(-1, chains.shape[2])
        shares = variance_of_mean(series.mean(axis=1, keepdims=True)) / series.var(axis=(1, 2))
        return cls(theta, np.full(len(theta), 1 / len(theta)), float(1 / shares.mean()), **more)


Stages = Iterator[Callable[[], Stage]]


@dataclass(frozen=True)
class Peer:
    imports: tuple[str, ...]  # to load before the clock starts
    stages: Callable[[Density, int], Stages]  # for a seed


def _in_theta(density: Density, chains: Floats) -> Floats:
    return density.prior.theta(chains.reshape(-1, chains.shape[2])).reshape(chains.shape)


def emcee_stages(density: Density, seed: int, walkers: int | None = None) -> Stages:
    """Mostly differential evolution, whose whole steps hop between modes.

    It starts from the best sixteenth of draws from the prior. Lest walkers stay stranded, the worse half are moved
    to the better half a few times.
    """
    import emcee

    size, rng = len(density.prior), np.random.default_rng(seed)
    walkers = walkers or max(64, 4 * size)
    draws = rng.standard_normal((16 * walkers, size))
    best = draws[np.argsort(-density.at(draws))[:walkers]]
    state = emcee.State(best, random_state=np.random.MT19937(seed).state)
    moves = [
        (emcee.moves.DEMove(), 0.8),
        (emcee.moves.DEMove(gamma0=1.0), 0.1),
        (emcee.moves.StretchMove(), 0.1),
    ]
    sampler = emcee.EnsembleSampler(
        walkers, size, lambda z: density.at(z) - np.vecdot(z, z) / 2, moves=moves, vectorize=True
    )

    for _ in range(CULLS):
        state = sampler.run_mcmc(state, STEPS_A_CULL, store=False)
        better = state.coords[np.argsort(-state.log_prob)[: walkers // 2]]
        copies = better + 1e-3 * better.std(axis=0) * rng.standard_normal(better.shape)
        state = emcee.State(np.vstack([better, copies]), random_state=state.random_state)
    start = CULLS * STEPS_A_CULL

    def summed_up() -> Stage:
        """The burn-in is twice the steps that the walkers took to reach their final level, and at most half."""
        levels = sampler.get_log_prob().mean(axis=1)
        gaps = levels - levels[len(levels) // 2 :].mean()
        burnt = min(2 * int(np.argmax(gaps * gaps[0] <= 0)), len(levels) // 2)
        chains = sampler.get_chain(discard=burnt).swapaxes(0, 1)
        return Stage.of_chains(_in_theta(density, chains), burnt=(burnt + start) / (len(levels) + start))

    while True:
        state = sampler.run_mcmc(state, max(200, int((GROWTH - 1) * sampler.iteration)))
        yield summed_up


class _StandardNormal:
    """A prior for pocoMC, without the overhead of SciPy's distributions."""

    def __init__(self, size: int, seed: int) -> None:
        self.dim, self.bounds = size, np.tile([-np.inf, np.inf], (size, 1))
        self._rng = np.random.default_rng(seed)

    def logpdf(self, z: Floats) -> Floats:
        return log_normal(z).sum(axis=1)

    def rvs(self, size: int = 1) -> Floats:
        return self._rng.standard_normal((size, self.dim))


def pocomc_sampler(density: Density, seed: int, **options: Any) -> Any:
    import pocomc

    prior = _StandardNormal(len(density.prior), seed)
    return pocomc.Sampler(prior, density.at, vectorize=True, random_state=seed, **options)


def pocomc_stage(density: Density, sampler: Any) -> Stage:
    z, log_weights, *_ = sampler.posterior(return_logw=True, trim_importance_weights=False)
    log_evidence, error = sampler.evidence()
    return Stage.weighted(density.prior.theta(z), log_weights, log_evidence, error or np.nan)


def pocomc_stages(density: Density, seed: int, **options: Any) -> Stages:
    sampler, known = pocomc_sampler(density, seed, **options), False
    for stage in count():
        sampler.run(
            n_total=sampler.n_effective * GROWTH**stage, n_evidence=0 if known else 4096, progress=False
        )
        known = known or (sampler.evidence()[1] or np.inf) <= EVIDENCE_ERROR
        yield partial(pocomc_stage, density, sampler)


def nautilus_sampler(density: Density, seed: int, **options: Any) -> Any:
    from nautilus import Sampler

    return Sampler(ndtri, density.at, len(density.prior), vectorized=True, seed=seed, **options)


def nautilus_stage(density: Density, sampler: Any) -> Stage:
    z, log_weights, _ = sampler.posterior()
    return Stage.weighted(density.prior.theta(z), log_weights, sampler.log_z, sampler.n_eff**-0.5)


def nautilus_stages(density: Density, seed: int, *, discard: bool = False, **options: Any) -> Stages:
    """With few live points its exploration is biased, and its manual says to `discard` that."""
    sampler, wanted = nautilus_sampler(density, seed, **options), EVIDENCE_ERROR**-2
    while True:
        sampler.run(n_eff=wanted, discard_exploration=discard)
        wanted = GROWTH * sampler.n_eff
        yield partial(nautilus_stage, density, sampler)


def dynesty_stages(density: Density, seed: int, live: int = 250) -> Stages:
    """It takes one point at a time. Its time grows with the live points, and so as the inverse square of its error."""
    from dynesty import NestedSampler

    rng, size = np.random.default_rng(seed), len(density.prior)
    sampler = NestedSampler(
        lambda z: density.at(z[None])[0], ndtri, size, nlive=live, bootstrap=0, rstate=rng
    )
    sampler.run_nested(dlogz=0.5, print_progress=False)
    found = sampler.results
    error = np.sqrt(found.information[-1] / live)
    yield lambda: Stage.weighted(density.prior.theta(found.samples), found.logwt, found.logz[-1], error)


def nuts(potential: Callable[[Any], Any], chains: int = 1) -> Peer:
    """NumPyro's NUTS with a dense mass matrix. `potential` is -ln posterior of z (p,), in JAX.

    Several chains are stepped as arrays, which lengthens the warm-up and shares each pass over a large matrix.
    """

    def stages(density: Density, seed: int) -> Stages:
        import jax
        from numpyro.infer import NUTS

        kernel = NUTS(potential_fn=potential, dense_mass=True, max_tree_depth=(5, 10))

        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, (), {})
            return state, state.z

        def summed_up() -> Stage:
            z = np.concatenate(chunks)[NUTS_WARM_UP:].reshape(-1, chains, len(density.prior))
            return Stage.of_chains(_in_theta(density, z.swapaxes(0, 1)), note=note)

        began, shape = time.process_time(), (chains,) if chains > 1 else ()
        keys, middle = jax.random.split(jax.random.key(seed), shape), np.zeros((*shape, len(density.prior)))
        state = jax.jit(lambda keys: kernel.init(keys, NUTS_WARM_UP, middle, (), {}))(keys)
        advance = jax.jit(lambda state: jax.lax.scan(step, state, length=NUTS_CHUNK)).lower(state).compile()
        note, chunks = f"{time.process_time() - began:.1f} s of it compiling", []
        while True:
            for _ in range(ceil((GROWTH - 1) * len(chunks)) or NUTS_WARM_UP // NUTS_CHUNK + 1):
                state, draws = advance(state)
                chunks.append(np.asarray(draws))
            yield summed_up

    return Peer(("numpyro.infer",), stages)


def jax_in_double_precision() -> Any:
    """jax.numpy, on one core: XLA takes a thread for each that it sees."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax.numpy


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


def ptlmc(emulator: Any, y: Floats, steps: int, name: str) -> Peer:
    """surmise's sampler, on its own emulator of outputs whose errors are 1. It cannot be extended."""

    def stages(density: Density, seed: int) -> Stages:
        import surmise
        from surmise_scripts.peer import watched

        rng, prior = np.random.default_rng(seed), density.prior

        class Prior:
            @staticmethod
            def rnd(count: int) -> Floats:
                return prior.theta(rng.standard_normal((count, len(prior))))

            @staticmethod
            def lpdf(theta: Floats) -> Floats:
                return prior.log_density(np.atleast_2d(theta))[:, None]

        surmise.set_RNG(rng)
        method, chains = PTLMC[name]
        sizes = chains | {"samplesPerChain": steps, "nSamples": steps * chains["nChains"]}
        with watched() as found:
            surmise.calibrator(
                emu=emulator,
                y=y,
                x=np.arange(len(y), dtype=float)[:, None],
                yvar=np.ones(len(y)),
                thetaprior=Prior,
                method=method,
                args={"sampler": "PTLMC", "theta0": None, "verbose": False, **sizes},
            )
        yield lambda: Stage.of_chains(found[0].chains, burnt=1 - found[0].kept_seconds / found[0].seconds)

    return Peer(("surmise.calibration", "surmise_scripts.peer"), stages)


# The defaults of pocoMC and nautilus suit slow likelihoods. With a quick one their networks take most of the time,
# so each has a lean form, and a plain one with no network.
GRADIENT_FREE = {
    "emcee": Peer(("emcee",), emcee_stages),
    "pocomc-plain": Peer(("pocomc",), partial(pocomc_stages, precondition=False)),
    "pocomc": Peer(("pocomc",), partial(pocomc_stages, flow="maf3")),
    "pocomc-default": Peer(("pocomc",), pocomc_stages),
    "nautilus": Peer(("nautilus",), partial(nautilus_stages, n_networks=1, **LEAN_NAUTILUS)),
    "nautilus-plain": Peer(("nautilus",), partial(nautilus_stages, n_networks=0, **LEAN_NAUTILUS)),
    "nautilus-default": Peer(("nautilus",), nautilus_stages),
    "dynesty": Peer(("dynesty",), dynesty_stages),
}
