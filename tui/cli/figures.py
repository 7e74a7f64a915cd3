"""An evaluation as text."""

from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS
from knowledge.base.wording import brief, count, percent, some
from knowledge.workflows.evaluate import ClassFigures, Evaluation, TargetFigures
from tui.cli.output import say, table

_TOO_MANY = 0.1


def show_evaluation(evaluation: Evaluation) -> None:
    snapshot = evaluation.snapshot
    subject = f"Version {snapshot.number}" if snapshot.number else "The settings in study.toml"
    say(
        f"{subject}, on cycles held out from learning{' (simulated data)' * snapshot.settings.simulated}",
        "bold",
    )
    if evaluation.has_experts_rules:
        say("Your own rules are the same in every fold. If you made them from these cycles, they flatter it.")
    for name, figures in evaluation.decisions.items():
        _decision(name, figures)
    for name, target in evaluation.targets.items():
        _target(name, target, evaluation)
    _verdict(evaluation)


def _decision(name: str, figures: ClassFigures) -> None:
    decision = figures.problem.decision
    say(f"\n{name}: {decision.method} rules, {count(len(figures.given), 'cycle')}, {figures.scheme}", "bold")
    rows = (
        [label, *counts, percent(figures.sensitivity[label], 1)]
        for label, counts in zip(decision.classes, figures.confusion.tolist(), strict=True)
    )
    table(["actual ↓ given →", *decision.classes, "unclassified", "sensitivity"], rows, range(1, 99))
    say(
        f"  Accuracy {percent(figures.accuracy, 1)}; the majority-class baseline is {percent(figures.baseline, 1)}"
    )
    distance = "" if figures.class_distance is None else f"; class distance {figures.class_distance:.2f}"
    say(
        f"  {figures.right:,} right, {figures.wrong:,} wrong, {figures.unclassified:,} unclassified{distance}"
    )
    if not decision.only_informs:
        missed = figures.missed_alarms
        listed = f" ({some(missed, 5)})" if missed else ""
        say(
            f"  {count(len(missed), 'missed alarm')}{listed}, {count(len(figures.false_alarms), 'false alarm')}"
        )
    if figures.accuracy <= figures.baseline:
        say("  These rules are no better than always naming the commonest class.", "yellow")


def _target(name: str, target: TargetFigures, evaluation: Evaluation) -> None:
    figures, settings = target.figures, evaluation.snapshot.settings
    unit = f" {settings.unit(name)}".rstrip()
    say(f"\n{name}: predictor, {count(figures.cases, 'cycle')}, {evaluation.scheme}", "bold")
    say(
        f"  MAE {brief(figures.mae, 3)}{unit}, RMSE {brief(figures.rmse, 3)}{unit}; "
        f"guessing the median has an MAE of {brief(figures.median_mae, 3)}{unit}"
    )
    if settings.targets[name].band:
        say(
            f"  CMAPE {percent(figures.cmape, 1)}; parts out of tolerance found (TPR) {percent(figures.tpr)}; "
            f"good parts called out (FPR) {percent(figures.fpr)}"
        )
    say(
        f"  The {percent(settings.verdict.interval)} intervals cover {percent(figures.coverage)} of the parts"
    )
    if not figures.beats_median:
        say("  This predictor is no better than guessing the median. Don't rely on it.", "yellow")


def _verdict(evaluation: Evaluation) -> None:
    verdict = evaluation.verdict
    counts = verdict.confusion.tolist()
    say(f"\nThe verdict: {count(len(verdict.cycles), 'cycle')}, {evaluation.scheme}", "bold")
    table(
        ["deserved ↓ given →", *VERDICTS[:3]],
        ([VERDICTS[k], *counts[k]] for k in (STOP, CHECK, OK)),
        (1, 2, 3),
    )
    passed = verdict.cell(STOP, OK)
    listed = f" ({some(passed, 5)})" if passed else ""
    say(
        f"  Bad cycles passed as ok: {len(passed):,} of {sum(counts[STOP]):,}{listed}",
        "bold red" if passed else "",
    )
    if len(passed) > _TOO_MANY * sum(counts[STOP]):
        say(
            "  Don't ship parts on this verdict alone. Lower `chance` in study.toml, or log what shows the fault.",
            "red",
        )
    say(f"  Good cycles stopped: {counts[OK][STOP]:,} of {sum(counts[OK]):,}")
    causes = some((f"{cause} ({cycles:,})" for cause, cycles in verdict.check_causes.items()), 5)
    say(f"  Sent to check: {percent(verdict.check_share)}{f', for: {causes}' if causes else ''}")
