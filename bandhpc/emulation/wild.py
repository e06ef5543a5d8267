"""Runs that lie far from what the others predict: finding them, and judging whether to leave them out."""

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.emulation.corrections import CLEAR_GAIN, surprise
from bandhpc.emulation.folds import NEGLIGIBLE
from bandhpc.emulation.request import Request
from bandhpc.emulation.screening import Screened
from bandhpc.emulation.trial import Misses, Trial
from bandhpc.parallel.team import Team

WILD_RUN = 5.0  # times the usual error
MOST_WILD = 0.05  # of the runs: more than that are a feature of the simulator
LEAST_TO_TELL_WILD = 15
MOST_ROUNDS = 3  # since the wildest runs hide the next
LEAST_SHARE_OF_A_FAULT = 0.1  # of all the squared errors
HARM_OF_A_FAULT = 1.5  # to the median error, in most outputs


def tamed_trial(request: Request, screened: Screened, team: Team) -> tuple[Trial, Misses]:
    """With its components chosen, and without the wild runs that spoil the rest. The misses are theirs."""
    trial = Trial(request, screened, team)
    if request.focus:  # far runs are then placed on purpose where the emulator is at its worst
        trial.choose_components()
        return trial, {}
    judged, misses = trial.components[:0], Misses()
    for complete in (False, True):  # a trial of the leading components alone costs a fraction
        if complete:
            trial.choose_components()
        elif trial.folds.easy[trial.components].all():
            continue  # what they miss is then all in the components to come
        for _ in range(0 if complete and np.array_equal(judged, trial.components) else MOST_ROUNDS):
            # A run that fits the data may be the only witness of a narrow feature, just where that matters.
            faulty = wild_runs(trial, own_noise=False) & ~trial.near_data
            left_out = ~np.isin(screened.rows, trial.screened.rows[~faulty])
            most = max(MOST_WILD * len(left_out), len(left_out) >= LEAST_TO_TELL_WILD)
            if left_out.sum() > most or _share_of_errors(trial, faulty) < LEAST_SHARE_OF_A_FAULT:
                break
            without = Trial(request, screened.without(left_out), team)
            if complete:
                without.choose_components()
            if not _spoilt(trial, without, faulty):
                break
            misses |= trial.misses(faulty)
            trial = without
        judged = trial.components
    return trial, misses


def wild_runs(trial: Trial, *, own_noise: bool = True) -> Booleans:
    """Runs that miss their predictions by far more than is claimed, and than other runs do.

    A wild run spoils the predictions of all folds but its own, so that is where its peers are taken from.
    Without `own_noise`, a huge Monte Carlo error is no excuse: such a run still pulls at the axes, and at R.
    """
    folds, components = trial.folds, trial.components
    outside = (folds.outside(components) ** 2).sum(axis=1)
    squares = outside + (folds.errors[:, components] ** 2).sum(axis=1)
    noise = folds.outputs.noise.sum(axis=1)
    claimed = folds.variances[:, components].sum(axis=1) + (noise if own_noise else np.median(noise))
    for fold in folds.folds:
        claimed[fold.held_out] += np.median(outside[fold.held_out])
    ratios = squares / claimed
    wild: Booleans = ratios > WILD_RUN**2 * max(np.median(ratios), 1.0)
    wild &= squares > WILD_RUN**2 * np.median(squares)
    # To a nearly exact emulator any corner of the design is a surprise, but not one that the data could see.
    wild &= trial.scaled.visibility(folds.misses(components)) > 1
    return wild


def _share_of_errors(trial: Trial, runs: Booleans) -> float:
    squares = (trial.folds.misses(trial.components) ** 2).sum(axis=1)
    return float(squares[runs].sum() / (squares.sum() + 1e-300))


def _spoilt(trial: Trial, without: Trial, faulty: Booleans) -> bool:
    """A fault spoils the predictions of other runs. A steep corner of a smooth simulator does so far less.

    Where the data rule the runs out, it matters little which they are, and a smaller harm is enough.
    """
    (before, claimed_before), (after, claimed_after) = _errors(trial), _errors(without)
    usual_before, usual_after = (np.median(np.abs(each), axis=0) for each in (before, after))
    if np.mean(HARM_OF_A_FAULT * usual_after < usual_before, where=usual_before > 0) > 0.5:
        return True
    if trial.request.data is None:
        return False
    counted = without.folds.outputs.observed & (claimed_before[~faulty] > 0) & (claimed_after > 0)
    # The harm must remain beside a small share of the data's errors, or it is one that nobody will see.
    return all(
        surprise(before[~faulty], claimed_before[~faulty] + floor, counted)
        > surprise(after, claimed_after + floor, counted) + CLEAR_GAIN
        for floor in (0.0, NEGLIGIBLE * trial.scaled.units**2)
    )


def _errors(trial: Trial) -> tuple[Floats, Floats]:
    """The misses (m, n) of the transformed outputs, and the variances that are claimed for them."""
    folds, components, units = trial.folds, trial.components, trial.scaled.units
    claimed = trial.corrections().claimed(folds, components) + folds.outputs.noise
    return units * folds.misses(components), units**2 * claimed
