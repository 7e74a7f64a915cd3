"""A version loaded for diagnosis. It holds no files, so it can be embedded, or sent to a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from drsa_expert.core.rulebase import Classification
from features.recordings import Job, plan_jobs, run_job
from features.tables import ReadOptions, Table
from knowledge.base.errors import InputError
from knowledge.base.verdict import CHECK, ERROR, VERDICTS
from knowledge.base.wording import brief
from knowledge.data.cases import cut
from knowledge.diagnosis.decisions import DecisionModel
from knowledge.diagnosis.findings import Finding, levels, sentences
from knowledge.diagnosis.inputs import InputValues, ModelInputs
from knowledge.diagnosis.result import DecisionResult, Diagnosis, FiredRule, TargetResult
from knowledge.diagnosis.targets import Prediction, TargetModel, target_findings
from knowledge.models.prediction import measured_rows
from knowledge.models.snapshot import Snapshot


@dataclass(frozen=True)
class Assessment:
    classes: dict[str, Classification]
    predictions: dict[str, Prediction]
    findings: list[Finding]
    level: np.ndarray
    """Each cycle's verdict, as its position in VERDICTS."""


class Model:
    def __init__(self, snapshot: Snapshot) -> None:
        self.settings, self.version = snapshot.settings, snapshot.number
        self.baseline = snapshot.cases.facts.baseline
        used = [([a.name for a in r.base.table.attributes], r.problem.rows) for r in snapshot.rules.values()]
        used += [
            (list(p.ensemble.inputs), measured_rows(snapshot.cases, p.targets[0]))
            for p in snapshot.predictors
        ]
        self.inputs = ModelInputs(snapshot, used)
        self.judges = {name: DecisionModel(applied, self.inputs) for name, applied in snapshot.rules.items()}
        self.gauges = [
            TargetModel(predictor, self.settings, self.inputs) for predictor in snapshot.predictors
        ]

    def assess(self, readings: InputValues, *, rules_only: bool = False) -> Assessment:
        values, findings = readings.values, list(self.inputs.findings(readings))
        classes = {name: judge.classify(values) for name, judge in self.judges.items()}
        for name, judge in self.judges.items():
            findings += judge.findings(values, classes[name])
        predictions: dict[str, Prediction] = {}
        for gauge in () if rules_only else self.gauges:
            predictions |= gauge.predict(values)
        predictions = {name: predictions[name] for name in self.settings.targets if name in predictions}
        for name, prediction in predictions.items():
            findings += target_findings(name, prediction, self.settings)
        findings += self._disagreements(classes, predictions)
        return Assessment(classes, predictions, findings, levels(findings, len(values)))

    def diagnose(self, cycle: Mapping[str, object], name: str = "") -> Diagnosis:
        """One cycle, given as its values by input name."""
        return self.explain(self.inputs.read_one(cycle), name)

    def diagnose_recording(self, path: str | Path, settings: str | Path | None = None) -> list[Diagnosis]:
        """The cycles of a recording, or of a folder of them; `settings` is a sheet with their settings."""
        recipe, options = self.settings.recordings, self.settings.data.options
        if recipe is None:
            raise InputError("this study learned from a table, so it has no recipe for recordings")
        jobs = plan_jobs(recipe, [Path(path)], None if settings is None else Path(settings), options)
        return [
            self.explain(self.inputs.read(table.rows(row, row + 1)), cycle)
            for table in map(self.extract, jobs)
            for row, cycle in enumerate(table.text("cycle"))
        ]

    def extract(self, job: Job, options: ReadOptions | None = None) -> Table:
        """The features that the models use, for the recordings of one job."""
        recipe, options = self.settings.recordings, options or self.settings.data.options
        assert recipe is not None and self.baseline is not None
        return run_job(job, recipe, self.inputs.names, self.baseline, options)

    def diagnose_rows(self, readings: InputValues, cycles: Sequence[str] | np.ndarray) -> pd.DataFrame:
        """A row per cycle, with the columns of `Settings.output_columns`."""
        assessment = self.assess(readings)
        reasons, causes = self._sentences(assessment)
        unread = assessment.level == ERROR
        columns = [_text(cycles), _text(VERDICTS).take(assessment.level), _text(reasons)]
        for name, judge in self.judges.items():
            result = assessment.classes[name]
            columns.append(_coded(judge.labels, result.ranks % len(judge.labels), unread))
            columns.append(np.where(unread, np.nan, judge.score(result)))
            columns.append(_coded(*judge.fired_ids(result), unread))
        for prediction in assessment.predictions.values():
            columns += [
                np.where(unread, np.nan, x) for x in (prediction.value, prediction.low, prediction.high)
            ]
        columns += [_text(causes), np.full(len(unread), self.version)]
        typed = (
            pd.array(column, dtype="str") if isinstance(column, pa.Array) else column for column in columns
        )
        return pd.DataFrame(dict(zip(self.settings.output_columns(), typed, strict=True)), copy=False)

    def explain(self, readings: InputValues, name: str = "") -> Diagnosis:
        """All that is known of the one cycle in `readings`."""
        assessment = self.assess(readings)
        (reason,), (cause,) = self._sentences(assessment)
        inputs, verdict = self.inputs, VERDICTS[assessment.level[0]]
        values = {
            attribute: _plain(value, names, readings.notes.get((0, attribute), ""))
            for attribute, names, value in zip(
                inputs.names, inputs.levels, readings.values[0].tolist(), strict=True
            )
        }
        if verdict == "error":
            return Diagnosis(name, verdict, reason, cause, self.version, values, {}, {})
        decisions = {}
        for decision, judge in self.judges.items():
            result = assessment.classes[decision]
            fired = [
                FiredRule(
                    judge.ids[i],
                    judge.texts[i],
                    judge.evidence(i, readings.values)[0],
                    judge.confidence[i],
                    judge.conclusions[i],
                )
                for i in np.flatnonzero(result.fired[0]).tolist()
            ]
            scores = dict(zip(judge.decision.classes, result.scores[0].tolist(), strict=True))
            decisions[decision] = DecisionResult(
                judge.labels[result.ranks[0]], scores, judge.base.weighted, fired
            )
        targets = {
            target: TargetResult(*(float(x[0]) for x in (p.value, p.low, p.high, p.chance_outside)))
            for target, p in assessment.predictions.items()
        }
        return Diagnosis(name, verdict, reason, cause, self.version, values, decisions, targets)

    def _sentences(self, assessment: Assessment) -> tuple[np.ndarray, np.ndarray]:
        clear = [j.all_clear(assessment.classes[name], assessment.level) for name, j in self.judges.items()]
        return sentences([*clear, *assessment.findings], assessment.level)

    def _disagreements(
        self, classes: dict[str, Classification], predictions: dict[str, Prediction]
    ) -> Iterator[Finding]:
        for name, judge in self.judges.items():
            if judge.decision.limits and judge.decision.column in predictions:
                yield _disagreement(judge, classes[name].ranks, predictions[judge.decision.column].value)


def _text(cells: Sequence[str] | np.ndarray) -> pa.Array:
    return pa.array(np.asarray(cells, dtype=object), pa.large_string())


def _coded(names: Sequence[str] | np.ndarray, codes: np.ndarray, unread: np.ndarray) -> pa.Array:
    """A column of a few names, made without a Python string for each cycle."""
    return _text([*names, ""]).take(np.where(unread, len(names), codes))


def _disagreement(judge: DecisionModel, ranks: np.ndarray, predicted: np.ndarray) -> Finding:
    """Where a decision is cut from a quantity that is also predicted, each checks the other."""
    implied, name = np.nan_to_num(cut(predicted, judge.decision), nan=-1).astype(int), judge.name

    def words(rows: np.ndarray) -> list[str]:
        return [
            f"the rules say {name} is {judge.labels[ranks[row]]}, but the predicted "
            f"{judge.decision.column} of {brief(predicted[row])} is {judge.labels[implied[row]]}"
            for row in rows
        ]

    return Finding(CHECK, f"{name}: rules and predictor disagree", (implied != ranks) & (ranks >= 0), words)


def _plain(value: float, names: tuple[str, ...], typed: str) -> float | str | None:
    if value != value:
        return None
    return value if not names else names[int(value)] if value >= 0 else typed
