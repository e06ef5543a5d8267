"""surmise's side: each of its samplers, with its chains in order and a clock on the steps that it keeps."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import surmise

from bandhpc.core.arrays import Floats
from bandhpc.sampling.diagnostics import (
    effective_size,
    normal_scores,
    r_hat,
    split,
    tail_size,
    variance_of_mean,
)

LMC_CHAINS = 100  # fixed in surmise
METROPOLIS_STEPS = 10_000
MOST_SECONDS = 60  # for the samplers that the scripts do not use


@dataclass(frozen=True)
class Sampled:
    chains: Floats  # (chain, draw, p)
    ess: float
    start: float  # on the CPU clock
    seconds: float  # in the sampler
    kept_seconds: float  # on the steps that it keeps, which alone grow with the ESS

    @property
    def r_hat(self) -> float:
        halves = split(np.moveaxis(self.chains, 2, 0))
        return float(r_hat(halves, normal_scores(halves)).max())

    def seconds_to(self, ess: float) -> float:
        return self.seconds + self.kept_seconds * (ess / self.ess - 1)


def least_ess(chains: Floats, *, swapped: bool = False) -> float:
    """Bulk or tail, of any parameter. Chains that trade states each look uncorrelated, so their mean is judged."""
    series = np.moveaxis(chains, 2, 0)
    if swapped:
        return float((series.var(axis=(1, 2)) / variance_of_mean(series.mean(axis=1, keepdims=True))).min())
    return float(min(effective_size(normal_scores(split(series))).min(), tail_size(split(series)).min()))


class _Watching(np.random.Generator):
    """LMC returns a random choice among its chains' steps. This gives it all of them, in order."""

    wanted = 0

    def choice(self, among: Any, size: Any = None, **options: Any) -> Any:
        return np.arange(len(among)) if size == self.wanted else super().choice(among, size, **options)


@contextmanager
def watched(most_seconds: float = np.inf) -> Iterator[list[Sampled]]:
    """A record of each sampler that runs within the block."""
    found: list[Sampled] = []
    module = sys.modules["surmise.create_sampler"]

    def watching(name: str) -> Any:
        sampler = getattr(module, f"sample_with_{name}")

        def sample(logpost_func: Any, scipy_stats_rng: Any, specification: Any, **others: Any) -> Any:
            stamps = [time.process_time()]

            def stamped(*arguments: Any, **options: Any) -> Any:
                stamps.append(time.process_time())
                if stamps[-1] - stamps[0] > most_seconds:
                    raise TimeoutError
                return logpost_func(*arguments, **options)

            rng = _Watching(scipy_stats_rng.bit_generator)
            rng.wanted = specification["nSamples"]
            # PTLMC ends by evaluating the draws that it returns again, which is no part of sampling.
            own = specification | {"nSamples": 2} if name == "PTLMC" else specification
            answer = sampler(logpost_func=stamped, scipy_stats_rng=rng, specification=own, **others)
            end, theta = time.process_time(), answer.get("theta_from_chain", answer["theta"])
            count = LMC_CHAINS if name == "LMC" else specification.get("nChains", 1)
            chains = theta.reshape(count, -1, theta.shape[-1])
            ess = least_ess(chains, swapped=name == "PTLMC")
            # No setting makes LMC run longer, so only repeating all of it gives more.
            kept_from = stamps[0 if name == "LMC" else -chains.shape[1]]
            found.append(Sampled(chains, ess, stamps[0], end - stamps[0], end - kept_from))
            return answer | {"theta": chains[:, -2:].reshape(-1, chains.shape[2])}

        return sample

    names = "LMC", "PTLMC", "metropolis_hastings"
    with mock.patch.multiple(module, **{f"sample_with_{name}": watching(name) for name in names}):
        yield found


def other_samplers(script: dict[str, Any], draws: Floats) -> Iterator[tuple[str, Sampled | None]]:
    """On a script's emulator. Metropolis gets its start and its steps from posterior `draws`, for nothing."""
    conditional_sds = np.diagonal(np.linalg.inv(np.cov(draws.T))) ** -0.5
    metropolis = {
        "sampler": "metropolis_hastings",
        "theta0": draws[:1],
        "stepType": "normal",
        "stepParam": 2.38 / np.sqrt(draws.shape[1]) * conditional_sds,
        "nSamples": METROPOLIS_STEPS,
        "nBurnSamples": 0,
    }
    langevin = {"sampler": "LMC", "expertMode": True, "nSamples": 4000, "theta0": None}
    trials = {
        "LMC": langevin,
        "Metropolis": metropolis,
    }
    if script["emu"]._info["method"] != "PCGP":  # which has none anyway
        trials["LMC without gradients"] = langevin | {"myusedir": False}
    given = {name: script[name] for name in ("emu", "x", "y", "yvar")} | {"thetaprior": script["prior"]}
    for name, args in trials.items():
        method = "mlbayeswoodbury" if "myusedir" in args else "directbayeswoodbury"
        with watched(MOST_SECONDS) as found, suppress(TimeoutError):
            surmise.calibrator(**given, method=method, args=args | {"verbose": False})
        yield name, found[0] if found else None
