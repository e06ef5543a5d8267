"""One model of a study, with its user code and its plug-ins loaded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bandhpc.calibration.usable_runs import classify_runs
from bandhpc.cli.keys.priors import joined
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.running.plugins import load_likelihood, load_plugin, load_problem
from bandhpc.cli.study.inputs import ModelInputs
from bandhpc.cli.study.study_file import StudyModel
from bandhpc.cli.study.user_code import load_simulator
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.emulation.fit import emulate
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.model import Model
from bandhpc.models.own_likelihood import Likelihood
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.runs import Runs


@dataclass(frozen=True)
class Part:
    stated: StudyModel
    inputs: ModelInputs
    discrepancy: Discrepancy | None
    likelihood: Likelihood | None
    emulate: Callable[..., Any]
    simulator: BaseSimulator | None = None
    data: Data | None = None  # that its problem brings

    @classmethod
    def load(cls, stated: StudyModel, inputs: ModelInputs) -> Part:
        part = cls(
            stated,
            inputs,
            inputs.discrepancy.make() if inputs.discrepancy else None,
            load_likelihood(stated.likelihood) if stated.likelihood else None,
            load_plugin(stated.emulate) if stated.emulate else emulate,
        )
        if not isinstance(source := inputs.source, StudySimulator):
            return part
        if source.problem:
            return part._completed_by(*load_problem(source.problem))
        return replace(part, simulator=load_simulator(source))

    def _completed_by(self, model: Model, data: Data) -> Part:
        """What the study states takes the place of the problem's own."""
        assert isinstance(model.predictor, BaseSimulator)
        keys, prior = self.stated.keys, self.inputs.prior
        if "prior" not in keys:
            prior = joined(model.prior, keys)
        elif prior.names != model.prior.names:
            raise InputError(
                f"{keys.prefix}prior: expected the problem's parameters in its order, {model.prior.names}."
            )
        if "budget" in keys and (model.discrepancy or model.likelihood):
            raise InputError(
                f'{keys.prefix}budget: this problem has errors of its own. Use "runs" in its place.'
            )
        return replace(
            self,
            inputs=replace(self.inputs, prior=prior),
            discrepancy=self.discrepancy or model.discrepancy,
            likelihood=self.likelihood or model.likelihood,
            simulator=model.predictor,
            data=data,
        )

    def require_same_points(self, stated: Data) -> None:
        """A problem's simulator that takes no x and names no outputs predicts the problem's own points."""
        own, simulator = self.data, self.simulator
        if not own or not simulator or simulator.takes_x or (simulator.observables and stated.names):
            return
        for what, ours, theirs in (("x", stated.x, own.x), ("names", stated.names, own.names)):
            if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
                raise InputError(
                    f"{self.stated.key}.problem: it predicts its own data's points, so expected their {what} in "
                    f"[data], in their order: {np.asarray(theirs)}."
                )

    @property
    def runs(self) -> int | None:
        """The size of its design, if it has one to simulate."""
        return self.inputs.source.runs if isinstance(self.inputs.source, StudySimulator) else None

    def model(self, predictor: Any, runs: Runs | None = None) -> Model:
        """`runs` are those that the predictor emulates."""
        stated, prior = self.stated, self.inputs.prior
        if stated.usable and runs:
            prior = Prior(prior, usable=classify_runs(runs))
        model = Model(
            predictor,
            prior,
            name=stated.name,
            weight=stated.weight,
            discrepancy=self.discrepancy,
            likelihood=self.likelihood,
        )
        model.emulated_by = stated.emulate.name if stated.emulate else None
        return model


def data_of(parts: list[Part], stated: Data | None) -> Data | None:
    """The study's own, or else those that the problems bring."""
    if stated:
        for part in parts:
            part.require_same_points(stated)
        return stated
    brought = {part.data.fingerprint(): part.data for part in parts if part.data}
    if len(brought) > 1:
        raise InputError("The problems bring different data. Give the study a [data] for all of them.")
    return next(iter(brought.values()), None)
