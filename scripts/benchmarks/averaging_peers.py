"""Taweret, Eryn and dynesty on the problems of the averaging benchmark."""

import io
import logging
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from averaging_problems import AMPLITUDE_MEAN, AMPLITUDE_SD, NOISE, Peaks, Polynomials, shapes
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.odds import Probabilities

TAWERET_SAMPLERS = {
    # Its default is ptemcee too, with 10 temperatures of 200 walkers and 5000 steps of burn-in, which is far slower.
    "ptemcee": {
        "sampler": "ptemcee",
        "ntemps": 2,
        "nwalkers": 32,
        "Tmax": 20,
        "nsamples": 2000,
        "check_point_plot": False,
    },
    "dynesty": {
        "sampler": "dynesty",
        "nlive": 1000,
        "sample": "unif",
        "bound": "multi",
        "print_progress": False,
    },
}


def taweret(data: bh.Data, sampler: str) -> tuple[float, str]:
    """Effective samples, which are the draws that bilby keeps after thinning or rejection, and ln Z."""
    import bilby
    from Taweret.mix.bivariate_linear import BivariateLinear
    from Taweret.models.coleman_models import coleman_model_1, coleman_model_2

    logging.getLogger("bilby").setLevel(logging.ERROR)
    models = {"model1": coleman_model_1(), "model2": coleman_model_2()}
    for model in models.values():
        model.set_prior()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        mixer = BivariateLinear(models_dic=models, method="cdf", nargs_model_dic=dict.fromkeys(models, 1))
        mixer.set_prior(
            bilby.prior.PriorDict({name: bilby.prior.Normal(0, 1, name) for name in ("cdf_0", "cdf_1")})
        )
        result = mixer.train(
            data.x,
            data.y[:, None],
            data.sd[:, None],
            outdir=folder,
            kwargs_for_sampler=TAWERET_SAMPLERS[sampler],
        )
    weights = np.ones(len(result.posterior)) if sampler != "dynesty" else result.nested_samples["weights"]
    return weights.sum() ** 2 / (
        weights**2
    ).sum(), f"{result.log_evidence:.2f} +- {result.log_evidence_err:.2f}"


def dynesty(problem: Peaks | Polynomials) -> tuple[Floats, float]:
    """A run for each model. Returns the probabilities and their largest error."""
    from dynesty import NestedSampler

    evidences, rng = [], np.random.default_rng(0)
    for size in problem.sizes:
        sampler = NestedSampler(
            problem.log_likelihood, problem.from_cube, size, nlive=500, bootstrap=0, rstate=rng
        )
        sampler.run_nested(dlogz=0.5, print_progress=False)
        evidences.append(Estimate(sampler.results.logz[-1], np.sqrt(sampler.results.information[-1] / 500)))
    found = Probabilities.of(evidences, np.ones(3))
    return np.exp(found.logs), float((np.exp(found.logs) * found.log_errors).max())


def eryn_births(
    problem: Peaks, temperatures: int, walkers: int = 128, steps: int = 1500
) -> tuple[Floats, float]:
    """Births and deaths of peaks, with a vectorised likelihood."""
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import ProbDistContainer
    from eryn.state import State

    vars(np)["in1d"] = np.isin  # Eryn 1.2 calls it by a name that NumPy has dropped

    def log_likelihood(peaks: Floats, groups: Floats) -> Floats:
        spectra = np.zeros((groups.max() + 1, len(problem.data)))
        np.add.at(spectra, groups, peaks[:, :1] * shapes(peaks[:, 1]))
        return -(((spectra - problem.data.y) / NOISE) ** 2).sum(axis=1) / 2

    prior = ProbDistContainer({0: stats.norm(AMPLITUDE_MEAN, AMPLITUDE_SD), 1: stats.uniform()})
    sampler = EnsembleSampler(
        walkers,
        {"peak": 2},
        log_likelihood,
        {"peak": prior},
        tempering_kwargs={"ntemps": temperatures},
        nleaves_max={"peak": 3},
        nleaves_min={"peak": 1},
        branch_names=["peak"],
        moves=GaussianMove({"peak": np.diag([0.15, 0.015]) ** 2}),
        rj_moves=True,
        vectorize=True,
        provide_groups=True,
    )
    present = np.tile([True, False, False], (temperatures, walkers, 1))
    sampler.run_mcmc(State({"peak": prior.rvs(size=present.shape)}, inds={"peak": present}), steps, burn=100)
    return _shares(sampler.get_nleaves()["peak"][:, 0] - 1)


def eryn_index(
    problem: Polynomials, temperatures: int, walkers: int = 128, steps: int = 2000
) -> tuple[Floats, float]:
    """With the model's index as one more coordinate, and the coefficients that it lacks left to their prior."""
    from eryn.ensemble import EnsembleSampler
    from eryn.prior import ProbDistContainer

    def log_likelihood(points: Floats) -> Floats:
        return problem.log_likelihood(points[:, 1:] * (np.arange(4) < 2 + points[:, :1] // 1))

    prior = ProbDistContainer({0: stats.uniform(0, 3), **dict.fromkeys(range(1, 5), stats.norm())})
    sampler = EnsembleSampler(
        walkers, 5, log_likelihood, prior, tempering_kwargs={"ntemps": temperatures}, vectorize=True
    )
    sampler.run_mcmc(prior.rvs(size=(temperatures, walkers)), steps, burn=300)
    return _shares(sampler.get_chain()["model_0"][:, 0, :, 0, 0] // 1)


def _shares(index: Floats) -> tuple[Floats, float]:
    """Of each model in a trace (step, walker), and their largest error."""
    import arviz

    shares = (index[..., None] == np.arange(3)).mean(axis=1).T
    return shares.mean(axis=1), max(
        each.std() / np.sqrt(arviz.ess(each[None], method="mean")) for each in shares
    )


def probability_samplers(problem: Peaks | Polynomials) -> dict[str, Callable[[], tuple[Floats, float]]]:
    eryn = eryn_births if isinstance(problem, Peaks) else eryn_index
    tempered = {f"Eryn, {count} temperatures": partial(eryn, problem, count) for count in (1, 4)}
    return {**tempered, "dynesty": partial(dynesty, problem)}
