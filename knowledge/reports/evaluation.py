"""How a version does on cycles that it did not learn from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knowledge.analysis.evaluation.cross_validation import Evaluation
from knowledge.analysis.evaluation.figures import ClassFigures, Confusion, LifeFigures
from knowledge.base.verdict import OK, STOP
from knowledge.base.wording import brief, count, percent, rate_text, some
from knowledge.data.tally import Tally
from knowledge.learning.page_text import promise_reasons
from knowledge.policy.policy import Predictor
from knowledge.reports.document import Block, Document, Limit, Line, Plot, Section, Span, Table
from knowledge.reports.summary import common_limits

TALLY_HEADINGS = ("bad passed", "good passed", "checked")
_PRICES_DIFFER = 0.05
_MOST_DOTS = 2_000


@dataclass(frozen=True)
class Topic:
    """One part of an evaluation. The command prints them in turn, and the app lists them."""

    name: str
    blocks: Sequence[Block] = ()
    figure: str = ""
    """Its main figure, in a few letters."""
    confusion: Confusion | None = None
    plots: Sequence[Plot] = ()
    """Only the app draws them."""


def evaluation_document(evaluation: Evaluation, noise: Mapping[str, pd.DataFrame] | None = None) -> Document:
    """The verdict's figures first, since a plant lives by those; then each model's. `noise` is by target."""
    snapshot, verdict = evaluation.snapshot, evaluation.verdict
    test, *others = (
        Section(topic.name, [*topic.blocks, confusion_table(topic.confusion) if topic.confusion else None])
        for topic in topics(evaluation)
    )
    by_rate = [[rate_text(rate), *tally_cells(tally)] for rate, tally in verdict.trade_off.items()]
    rates = Table(["rate", *TALLY_HEADINGS], by_rate, (1, 2, 3), note=rates_remark(evaluation))
    blocks: list[Block] = [
        Span(snapshot.promise, "strong") if snapshot.number else None,
        *(Span(caveat, "check") for caveat in evaluation.caveats),
        Section(
            "The test: learned again, and judged on the cycles held out",
            [escapes_sentence(evaluation), *test.blocks, Span(f"Held out by: {evaluation.scheme}", "quiet")],
        ),
        Section("With another escape rate", [rates]) if snapshot.promises else None,
        *others,
    ]
    for name, errors in (noise or {}).items():
        rows = [[str(snr), *map(brief, row)] for snr, row in errors.iterrows()]
        blocks.append(Table(["SNR, dB", *errors], rows, range(4), f"{name}: mean error with noisy inputs"))
    reasons = promise_reasons(snapshot) if snapshot.number else []
    blocks.append(Section("How the promise was found", [*reasons, doubt_sentence(evaluation)], folded=True))
    subject = f"Version {snapshot.number}" if snapshot.number else "The settings in study.toml"
    title = f"{subject}, on cycles held out from learning"
    return Document(title, blocks, simulated=snapshot.settings.simulated)


def topics(evaluation: Evaluation, most_groups: int = 6) -> list[Topic]:
    """The verdict, the machines and groups, and then each model."""
    verdict, interval = evaluation.verdict, evaluation.snapshot.settings.verdict.interval
    groups = _worst_first("group", verdict.by_group, most_groups)
    return [
        Topic("verdict", _verdict_blocks(evaluation), confusion=verdict.confusion),
        *(Topic(f"by {name}", [_worst_first(name, each, 30)]) for name, each in verdict.per.items()),
        *([Topic("by group", [groups])] if verdict.by_group else []),
        *map(_decision, evaluation.decisions.values()),
        *(_target(evaluation, name) for name in evaluation.targets),
        *([_cycles_left(evaluation.lives, interval)] if evaluation.lives else []),
    ]


def escapes(passed: int, bad: int) -> Span:
    """The figure that matters most: how many bad cycles got ok."""
    if not bad:
        return Span("No cycle is bad", "strong")
    return Span(f"{passed:,} of {count(bad, 'bad cycle')} passed as ok", "stop" if passed else "ok")


def escapes_sentence(evaluation: Evaluation) -> tuple[Span | str, ...]:
    """The escapes, and their price."""
    tally = evaluation.verdict.tally
    return escapes(tally.bad_ok, tally.bad), f"; {tally.good_not_ok:,} of {tally.good:,} good ones held back."


def _verdict_blocks(evaluation: Evaluation) -> list[Block]:
    snapshot, verdict, tally = evaluation.snapshot, evaluation.verdict, evaluation.verdict.tally
    blocks: list[Block] = [
        f"{count(tally.cycles, 'cycle')}: {tally.ok:,} ok, {tally.check:,} check, {tally.stop:,} stop. "
        f"Good ones stopped: {tally.table[OK, STOP]:,}."
    ]
    if verdict.escapes.low > (rate := snapshot.settings.verdict.escape_rate):
        blocks.append(Span(f"More bad cycles pass than the {rate_text(rate)} that was asked for.", "stop"))
    price = snapshot.price if snapshot.number and tally.good else None
    if price is not None and abs(price - (tested := tally.good_not_ok / tally.good)) > _PRICES_DIFFER:
        words = (
            f"The test held back {percent(tested)} of the good parts, and the promise says {percent(price)}. "
            "It learns from fewer cycles, and sets its own limits. More bad parts bring the two closer."
        )
        blocks.append(Span(words, "check"))
    if passed := verdict.confusion.cycles(0, STOP - OK):
        blocks.append(f"Passed though bad: {some(passed, 5)}")
    if causes := [f"{cause} ({n:,})" for cause, n in Counter(verdict.causes_of_checks).most_common()]:
        blocks.append(Span(f"Sent to check for: {some(causes, 4)}", "quiet"))
    return blocks


def doubt_sentence(evaluation: Evaluation) -> str:
    """How little a test of few bad cycles can show."""
    share, bad = evaluation.verdict.escapes, evaluation.verdict.tally.bad
    if not bad:
        return ""
    return (
        f"The test had {count(bad, 'bad cycle')}. So by the test alone, between {percent(share.low, 1)} and "
        f"{percent(share.high, 1)} of all bad parts would pass (95 % sure)."
    )


def tally_cells(tally: Tally) -> list[str]:
    """The figures under `TALLY_HEADINGS`."""
    passed = f"{tally.good - tally.good_not_ok:,} of {tally.good:,}"
    return [f"{tally.bad_ok:,} of {tally.bad:,}", passed, percent(tally.check_share)]


def _worst_first(heading: str, tallies: Mapping[str, Tally], most: int) -> Table:
    rows = [[name, *tally_cells(tally)] for name, tally in tallies.items()]
    return Table([heading, *TALLY_HEADINGS], rows, (1, 2, 3), note="The worst come first.", most=most)


def rates_remark(evaluation: Evaluation) -> str:
    """Why several rates have the same figures, if they do."""
    cells = {rate: tally_cells(tally) for rate, tally in evaluation.verdict.trade_off.items()}
    alike = [rate for rate, own in cells.items() if own == cells[min(cells)]]
    if len(alike) < 2:
        return ""
    bad = count(evaluation.verdict.tally.bad, "bad part")
    return f"The rates up to {rate_text(alike[-1])} all give the same in this test, which had {bad}."


def confusion_table(confusion: Confusion, title: str = "", note: str = "") -> Table:
    """A row for what the cycles really were, and a column for what they were called, both worst first."""
    counts, called = confusion.counts, list(confusion.labels)
    if counts[:, -1].any():
        called.append("no class" if confusion.decision else "error")
    rows = [
        [label, *(f"{number:,}" for number in row[: len(called)]), percent(right)]
        for label, row, right in zip(confusion.labels, counts, confusion.sensitivity, strict=True)
    ]
    headings = ["really", *(f"→ {label}" for label in called), "right"]
    return Table(headings, rows, range(1, len(headings)), title, note)


def _decision(figures: ClassFigures) -> Topic:
    parts = [f"{figures.right:,} right", f"{figures.wrong:,} wrong"]
    if figures.unclassified:
        parts.append(f"{figures.unclassified:,} without a class")
    if figures.class_distance is not None:
        parts.append(f"off by {figures.class_distance:.2f} classes on average")
    baseline = f"; always naming the commonest class gives {percent(figures.baseline, 1)}"
    blocks: list[Block] = [
        (Span(f"{percent(figures.accuracy, 1)} right", "strong"), baseline),
        f"{count(len(figures.given), 'cycle')}: {', '.join(parts)}",
    ]
    if figures.accuracy <= figures.baseline:
        blocks.append(Span("These rules are no better than always naming the commonest class.", "check"))
    return Topic(figures.problem.name, blocks, f"{percent(figures.accuracy)} right", figures.confusion)


def _target(evaluation: Evaluation, name: str) -> Topic:
    figures, settings = evaluation.targets[name].figures, evaluation.snapshot.settings
    error = Span(f"Mean error {brief(figures.mae, 3)} {settings.unit(name)}".rstrip(), "strong")
    others = f" (RMSE {brief(figures.rmse, 3)}); guessing the median gives {brief(figures.median_mae, 3)}"
    blocks: list[Block] = [
        (error, others),
        f"Its {percent(settings.verdict.interval)} intervals hold {percent(figures.coverage)} of the parts",
    ]
    if settings.targets[name].has_tolerance:
        blocks.append(
            f"Predicted out of tolerance: {percent(figures.tpr)} of the bad parts (TPR), and "
            f"{percent(figures.fpr)} of the good ones (FPR)"
        )
    if figures.cmape is not None:
        blocks.append(f"The mean error is {percent(figures.cmape, 1)} of the tolerance's width (CMAPE)")
    if not figures.beats_median:
        blocks.append(Span("It is no better than guessing the median. Don't rely on it.", "check"))
    return Topic(name, blocks, f"±{brief(figures.mae, 2)}", plots=[_target_plot(evaluation, name)])


def _target_plot(evaluation: Evaluation, name: str) -> Plot:
    """Predicted against measured. Parts that are out of tolerance and predicted within are red."""
    target, snapshot = evaluation.targets[name], evaluation.snapshot
    (low, high), spec = target.limits, snapshot.settings.targets[name]
    is_bad = (target.measured < low) | (target.measured > high)
    missed = is_bad & (low <= target.predicted) & (target.predicted <= high)
    middles = snapshot.cases.middles(snapshot.settings, name)[target.known]
    measured, predicted = target.measured - middles, target.predicted - middles
    scale = "from the middle of the tolerance" if spec.drawn_by else spec.band and f"tolerance {spec.band}"
    title = ", ".join(filter(None, ["predicted ↑ against measured →", scale]))
    step, ends = len(measured) // _MOST_DOTS + 1, [measured.min(), measured.max()]
    limits = [Limit(at, "", "ok", upright) for at in common_limits(spec) for upright in (False, True)]
    dots = Line(measured[::step], predicted[::step], dots=True)
    red_dots = Line(measured[missed], predicted[missed], "stop", dots=True)
    return Plot(title, [*limits, Line(ends, ends, "quiet"), dots, red_dots])


def training_plot(predictor: Predictor) -> Plot:
    """The networks' error after each generation of the genetic search."""
    curve = predictor.ensemble.convergence
    title = f"{some(predictor.targets, 3)}: error in standard deviations ↑ by generation →"
    return Plot(title, [Line(np.arange(len(curve)), curve)])


def _cycles_left(figures: LifeFigures, interval: float) -> Topic:
    """The forecast, and what dressing by it gains over dressing after a fixed count."""
    fixed = f"after {count(figures.fixed_age, 'cycle')}"
    rows = [
        [name, brief(way.parts_per_life, 3), f"{way.ran_too_long:,} of {figures.lives:,}"]
        for name, way in (("by the cycles left", figures.by_count), (fixed, figures.by_fixed_age))
    ]
    error = Span(f"Typical error {brief(figures.rmse, 3)} cycles", "strong")
    blocks: list[Block] = [
        (error, f" (RMSE); going by the age alone gives {brief(figures.rmse_by_age, 3)}"),
        f"Its {percent(interval)} intervals hold {percent(figures.coverage)} of the cycles",
        f"It looks up to {count(figures.horizon, 'cycle')} ahead. The count should only fall, and rose on "
        f"{percent(figures.rises, 1)} of the cycles",
        Table(["dressing", "parts per life", "lives that ran too long"], rows, (1, 2)),
    ]
    return Topic("cycles left", blocks, f"±{brief(figures.rmse, 2)}")
