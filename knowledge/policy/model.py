"""A policy made ready to judge cycles. It holds no files, so it can be embedded, or sent to a cluster."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from features.lives.memory import Remembered
from features.recordings import Job, plan_jobs, run_job
from features.tables import ReadOptions, Table
from knowledge.base.errors import InputError
from knowledge.policy.doubts import NormalModel
from knowledge.policy.inputs import Ids, InputValues, ModelInputs
from knowledge.policy.lives.follower import Follower
from knowledge.policy.outcomes import PredictorModel
from knowledge.policy.policy import Policy
from knowledge.policy.result import Diagnosis, diagnosis_of, diagnosis_rows
from knowledge.policy.run import run


class Model:
    """A version's policy with the calls that line software needs.

    >>> model = Study("line-4").model()
    >>> model.diagnose({"Fn": 161.0, "Ft": 63.0}).reason
    'stop: burn is severe (R1: Fn 161 N ≥ 130 N)'
    """

    def __init__(self, policy: Policy) -> None:
        self.policy, self.version, self.digest = policy, policy.version, policy.digest
        self.settings, self.baseline, self.lives = policy.settings, policy.baseline, policy.lives
        self.decisions, self.promises = policy.pages, policy.promises
        self.inputs = inputs = ModelInputs(policy)
        self.normal = NormalModel(inputs)
        self.predictors = [PredictorModel(each, inputs) for each in policy.predictors]
        self.risk_predictors = {n: PredictorModel(each, inputs) for n, each in policy.risk_predictors.items()}
        self.life_predictor = PredictorModel(policy.life_predictor, inputs) if policy.life_predictor else None
        used = {name: list(page.base.table.position) for name, page in policy.pages.items()}
        for each in (*policy.predictors, *policy.risk_predictors.values()):
            used |= {name: [*used.get(name, ()), *each.ensemble.inputs] for name in each.targets}
        self.reads = {name: set().union(*map(self.settings.sources_of, own)) for name, own in used.items()}
        """By decision and target: the inputs that its rules and its predictor rest on."""

    def follow(self, state: Remembered | None = None, *, from_the_start: bool = False) -> Follower:
        """A follower for cycles that come one after another. `state` is what an earlier one remembered."""
        return Follower(self, state, from_the_start=from_the_start)

    def diagnose(self, cycle: Mapping[str, object], name: str = "", *, what_if: bool = False) -> Diagnosis:
        """One cycle, given as its values by input name. With `what_if`, they need not fit each other.

        Nothing is remembered. If a model needs the cycle's life, it gets `check`: `follow` is for that.
        """
        assessment = run(self, self.inputs.read_one(cycle), what_if=what_if)
        return diagnosis_of(assessment, name, self.version, self.digest)

    def diagnose_recording(self, path: str | Path, settings: str | Path | None = None) -> list[Diagnosis]:
        """The cycles of a recording, or of a folder of them; `settings` is a sheet with their settings."""
        recipe, options = self.settings.recordings, self.settings.data.options
        if recipe is None:
            raise InputError("this study learned from a table, so it has no recipe for recordings")
        sheet = None if settings is None else Path(settings)
        follower, diagnoses = self.follow(), []
        for job in plan_jobs(recipe, [Path(path)], sheet, options, self.inputs.places.columns):
            table = self.extract(job)
            cycles = table.text("cycle")
            readings = follower.follow(self.inputs.read(table), cycles)
            diagnoses += [self.explain(readings.row(row), cycle) for row, cycle in enumerate(cycles)]
        return diagnoses

    def extract(self, job: Job, options: ReadOptions | None = None) -> Table:
        """The features that the models use, for the recordings of one job."""
        recipe, options = self.settings.recordings, options or self.settings.data.options
        assert recipe is not None and self.baseline is not None
        return run_job(job, recipe, self.inputs.read_names, self.baseline, options)

    def diagnose_rows(self, readings: InputValues, cycles: Ids) -> pd.DataFrame:
        """A row per cycle, with the columns of `Settings.output_columns`.

        Rows that come straight from a table are followed as one piece, from its first row.
        """
        return diagnosis_rows(run(self, readings, None if readings.past else self.follow(), cycles), cycles)

    def explain(self, readings: InputValues, name: str = "") -> Diagnosis:
        """All that is known of the one cycle in `readings`."""
        return diagnosis_of(run(self, readings), name, self.version, self.digest)
