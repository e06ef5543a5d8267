"""Roughly what an emulator will cost, from the size of its table and a short timing of this machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.folds import FOLDS
from bandhpc.emulation.process import MOST_RUNS_FOR_HYPERPARAMETERS, Training, fit_hyperparameters
from bandhpc.emulation.request import Request
from bandhpc.emulation.scaled import Scaled
from bandhpc.emulation.screening import Screened
from bandhpc.emulation.selection import at_once
from bandhpc.emulation.sketch import SKETCH_RUNS
from bandhpc.emulation.slopes import Slopes

TIMED_RUNS = 300
TIMED_POINTS = 16
USUAL_COMPONENTS = 16  # of one group, that runs by the hundred can predict
LEAST_SPREAD = 1.0  # of a component that is likely to be kept, in the data's errors
FITS_A_COMPONENT = 4.0  # the folds and the last fit, in fits from a cold start
USUAL_CALLS = (12_000, 120_000)  # of the likelihood, in a calibration with a force
FORCES_A_CALL = 5
SAMPLER_SECONDS_A_CALL = 1e-4
PROGRAM_BYTES = 150e6


@dataclass(frozen=True)
class Cost:
    """CPU seconds in all, which ranks share almost evenly, and bytes on each rank."""

    components: int
    fit_seconds: float
    calibration_seconds: tuple[float, float]
    bytes: float

    @classmethod
    def of_fit(cls, request: Request, screened: Screened) -> Cost:
        scaled = Scaled(request, screened)
        values, (runs, parameters) = np.nan_to_num(scaled.values), scaled.points.shape
        values -= values.mean(axis=0)
        # A few hundred runs show the spectrum as well as all.
        spectra = [np.linalg.svd(values[:TIMED_RUNS, each], full_matrices=False) for each in scaled.groups]
        timed = len(spectra[0].U)
        counts = [request.components or _likely(each.S / np.sqrt(timed), request) for each in spectra]
        count = sum(min(each, len(spectrum.S)) for each, spectrum in zip(counts, spectra, strict=True))
        tried = count + (0 if request.components else at_once(len(counts)) * len(counts))

        training = Training(scaled.points[:timed], spectra[0].U[:, 0] * np.sqrt(timed), np.zeros(timed))
        climb = _seconds(lambda: fit_hyperparameters(training))
        climbs = FITS_A_COMPONENT * climb * (min(runs, MOST_RUNS_FOR_HYPERPARAMETERS) / timed) ** 2.3
        square = np.ones((TIMED_RUNS, TIMED_RUNS))
        per_operation = min(_seconds(lambda: square @ square) for _ in range(3)) / (2 * TIMED_RUNS**3)
        # A fold has about half the work of all runs, and a factor half the speed of a product.
        factors = (1 + FOLDS / 2) * runs**3 * (1 if scaled.sketched else 2) / 3 * 2 * per_operation
        exact = SKETCH_RUNS if scaled.sketched else runs
        held = count * (3 * 4 * exact**2 + 5 * 8 * runs * (parameters + 2))
        working = 8 * (3 * min(runs, MOST_RUNS_FOR_HYPERPARAMETERS) ** 2 + runs**2 + 20 * values.size)
        one = Bank(scaled.points, [Conditioned.blank(runs, parameters, exact)])
        return cls(
            count,
            tried * (climbs + factors),
            calibration_seconds(one, copies=count),
            PROGRAM_BYTES + held + working,
        )


def _likely(spreads: Floats, request: Request) -> int:
    least = LEAST_SPREAD if request.data else spreads[0] / 30
    most = USUAL_COMPONENTS if len(request.columns_by_group) == 1 else USUAL_COMPONENTS // 4
    return int(np.clip((spreads > least).sum(), 1, most))


def calibration_seconds(bank: Bank, *, copies: int = 1) -> tuple[float, float]:
    """The usual least and most, for an emulator with that many times the processes of this bank."""
    points, slopes = np.zeros((1, TIMED_POINTS, bank.points.shape[1])), Slopes(bank)
    likelihood, force = (
        min(_seconds(partial(each, points)) for _ in range(3)) for each in (bank.predict, slopes.at)
    )
    call = SAMPLER_SECONDS_A_CALL + copies * (likelihood + FORCES_A_CALL * force) / TIMED_POINTS
    return call * USUAL_CALLS[0], call * USUAL_CALLS[1]


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began
