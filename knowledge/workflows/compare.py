"""Running two versions on the same cycles."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from features.tables import ReadOptions, TablePath
from knowledge.analysis.evaluation.weaknesses import possible_leaks
from knowledge.analysis.scoring.comparison import Comparison
from knowledge.analysis.scoring.measurements import typed_outcomes
from knowledge.analysis.scoring.scorecard import JudgedCycles, Scorecard
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import count, some
from knowledge.study import Study
from knowledge.workflows.intake import Intake, known_to, read_new_cycles, take_in


def compare(
    study: Study,
    first: int,
    second: int,
    paths: Sequence[TablePath],
    sheet: Path | None = None,
    options: ReadOptions | None = None,
    progress: Progress = quiet,
) -> Comparison:
    """Compare two versions on files such as `add` takes. The newer one says which cycles are good."""
    if first == second:
        raise InputError(f"both versions are {first}. Name two; `drsa-expert history` lists them.")
    versions = [study.in_force(first), study.in_force(second)]
    if bool(versions[0].settings.id_column) != bool(versions[1].settings.id_column):
        raise InputError("only one of these versions knows cycles by id, so their cycles can't be matched")
    intakes, arrivals, learned = [], [], set()
    for version in versions:
        settings, baseline = version.settings, version.cases.facts.baseline
        reading = options or settings.data.options_for_new_files
        new = read_new_cycles(study.folder, settings, baseline, paths, sheet, reading, progress)
        intakes.append(take_in(known_to(version), new, settings))
        arrivals.append(_arrivals(intakes[-1]))
        had_outcome = set(np.flatnonzero(version.deserved >= 0).tolist())
        learned |= {key for key, (_, row) in arrivals[-1].items() if row in had_outcome}
    shared = [key for key in arrivals[0] if key in arrivals[1]]
    keys = [key for key in shared if key not in learned]
    if not keys:
        raise InputError(
            f"{some(paths, 3)} has no cycle that is new to both versions, and one that a version learned "
            "from would make it look too good. Give cycles that were not added before the later one was learned."
        )
    newer = int(second > first)
    names = [arrivals[newer][key][0] for key in keys]
    rows = [[own[key][1] for key in keys] for own in arrivals]
    outcomes = typed_outcomes(intakes[newer].table(rows[newer]), versions[newer].settings)
    cards = [
        Scorecard(JudgedCycles.of(intake.diagnosed(version, own, names), outcomes, versions[newer]), version)
        for version, intake, own in zip(versions, intakes, rows, strict=True)
    ]
    remarks = list(dict.fromkeys(remark for intake in intakes for remark in intake.remarks))
    if one_sided := len(arrivals[0].keys() ^ arrivals[1].keys()):
        remarks.append(f"Left out, since only one version can read them: {count(one_sided, 'cycle')}.")
    remarks += possible_leaks(versions[newer])
    return Comparison(cards[0], cards[1], len(shared) - len(keys), remarks)


def _arrivals(intake: Intake) -> dict[object, tuple[str, int]]:
    """Each new cycle's name and row, once, under a key that stands for the same cycle in both versions."""
    by_row: dict[int, tuple[object, str]] = {}
    for position, (name, row) in enumerate(intake.arrivals):
        by_row.setdefault(row, (name if intake.settings.id_column else position, name))
    return {key: (name, row) for row, (key, name) in by_row.items()}
