"""`learn`, `evaluate` and `features`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from knowledge.base.wording import count
from knowledge.reports.document import Document
from tui.cli import shared
from tui.cli.output import progress_bar, remark, say, show, warn
from tui.cli.shared import output_option


def learn(
    folder: shared.StudyFolder,
    method: Annotated[
        Literal["compact", "plain", "classic"] | None,
        Option(help="compact: the simplest page that does the job; plain: no weights; classic: VC-DomLEM."),
    ] = None,
    max_rules: Annotated[int | None, Option(min=1, help="Compact: at most this many rules.")] = None,
    consistency: Annotated[
        float | None, Option(min=0, max=0.99, help="Classic: the share of counter-examples allowed.")
    ] = None,
    afresh: Annotated[bool, Option("--afresh", help="Start over, and not from the present rules.")] = False,
    message: shared.Message = "",
) -> None:
    """Learn the rules and the predictor, and save a version.

    Options hold for this version; study.toml sets them for good.

    \b
    Example: drsa-expert learn line-4 -m "New wheel supplier"
    """
    from knowledge.reports.versions import learned_blocks
    from knowledge.workflows.learn import learn as learn_study

    shared.announce_compiling()
    study = shared.open_study(folder)
    options: dict[str, Any] = {"method": method, "max_rules": max_rules, "consistency": consistency}
    with progress_bar() as progress:
        snapshot, remarks = learn_study(study, **options, afresh=afresh, message=message, progress=progress)
    blocks = learned_blocks(snapshot, folder)
    show(Document(f"Saved version {snapshot.number}", blocks, "", snapshot.settings.simulated))
    shared.note_release(study)
    remark(remarks)
    say(f"\nNext: judge new cycles with `drsa-expert diagnose {folder} CYCLES -o report.html`,")
    say(f"or read the rules with `drsa-expert tui {folder}`.")


def evaluate(
    folder: shared.StudyFolder,
    as_json: Annotated[bool, Option("--json", help="For scripts.")] = False,
    noise: Annotated[bool, Option("--noise", help="Add the predictor's noise test (slow).")] = False,
    version: shared.VersionNumber = None,
) -> None:
    """Cross-validate the rules, the predictor and the verdict.

    \b
    Example: drsa-expert evaluate line-4
    """
    from knowledge.analysis.evaluation import cross_validation as testing
    from knowledge.reports.evaluation import evaluation_document
    from knowledge.workflows.learn import current_state

    shared.announce_compiling()
    study = shared.open_study(folder)
    with progress_bar() as progress:
        saved = version is not None or study.history.numbers()
        snapshot = study.snapshot(version) if saved else current_state(study, progress).snapshot
        evaluation = testing.evaluate(snapshot, progress)
        noisy = {name: testing.noise_errors(snapshot, name, progress) for name in evaluation.targets if noise}
    if saved:
        remark(study.remarks_on(snapshot.number))
    if as_json:
        errors = {name: each.to_dict("index") for name, each in noisy.items()}
        print(json.dumps(evaluation.as_dict() | ({"noise_test": errors} if noise else {}), indent=2))
        return
    show(evaluation_document(evaluation, noisy))


def features(
    folder: shared.StudyFolder,
    output: Annotated[Path | None, output_option(help=".csv, .parquet, .xlsx or .isf")] = None,
    decision: shared.DecisionName = None,
) -> None:
    """Write the study's table, one row per cycle.

    \b
    Example: drsa-expert features line-4 -o table.csv
    """
    from knowledge.workflows.exchange import write_cases
    from knowledge.workflows.learn import current_state

    study = shared.open_study(folder)
    with progress_bar() as progress:
        work = current_state(study, progress)
    remark(work.remarks)
    write_cases(study, work.snapshot, output or sys.stdout, decision)
    if output:
        warn(f"Wrote {count(len(work.snapshot.cases), 'cycle')} to {output}")
