"""A score, a comparison of two versions, and what `add` found, as documents."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.tables import TablePath
from knowledge.analysis.evaluation.checks import RuleRecord
from knowledge.analysis.evaluation.figures import Confusion
from knowledge.analysis.scoring.capability import INDICES, Capability
from knowledge.analysis.scoring.comparison import Comparison
from knowledge.analysis.scoring.score import Score
from knowledge.analysis.scoring.scorecard import Escapes, Scorecard, TargetScore
from knowledge.base.verdict import CHECK, ERROR, OK, STOP, VERDICTS
from knowledge.base.wording import brief, count, percent, some
from knowledge.data.tally import LEVEL, Estimate
from knowledge.reports import document as doc
from knowledge.reports.document import Block, Document, Limit, Line, Plot, Section, Span, Table
from knowledge.reports.evaluation import confusion_table
from knowledge.study import Study

_ADVICE_TONES = {"keep": "ok", "measure more": "check", "learn again": "stop"}
_MOST_CHARTED = 60


def score_document(score: Score, *, in_full: bool = False) -> Document:
    """How the verdicts did. `in_full` adds the charts and the rules' text, for a report."""
    card, advice, cycles, most_ids = score.overall, score.advice, score.cycles, 200 if in_full else 8
    versions = {str(number): own for number, own in score.by_version.items()}
    periods = {f"{first} to {last}": own for first, last, own in score.periods}
    given = ", ".join(f"{number:,} {verdict}" for verdict, number in card.tally.given.items() if number)
    verdicts = Confusion.of_verdicts(cycles.ids, cycles.deserved, cycles.given)
    unpaired = {"Measured, but not judged": score.without_verdict, "Not measured": score.without_measurement}
    lists = [f"{label}: {len(ids):,} ({some(ids, most_ids)})" for label, ids in unpaired.items() if ids]
    blocks: list[Block] = [
        _tiles(card) if in_full else None,
        Span(f"Advice for version {advice.version}: {advice.action}", _ADVICE_TONES[advice.action]),
        *advice.reasons,
        *_notes(score.remarks),
        f"Version {card.version.number} promised: {card.version.promise}",
        _rates(card),
        _escaped(score),
        *(_breakdown(f"By {name}, worst first", name, card, cards) for name, cards in score.per.items()),
        _capability(score, in_full),
        Section("The measured cycles in order", _plots(card)) if in_full else None,
        confusion_table(verdicts, "The verdicts of the measured parts", f"Of all cycles: {given}."),
        *(
            confusion_table(each.confusion, f"{name}: {percent(each.accuracy)} right")
            for name, each in card.decisions.items()
        ),
        _predictions(card),
        _breakdown("By version", "version", card, versions) if len(versions) > 1 else None,
        _breakdown("Over time", "cycles", card, periods),
        _rules(score, in_full),
        Section("Ids that are in one file only", lists),
    ]
    return Document("Were the verdicts right?", blocks, _facts(score), cycles.settings.simulated)


def score_in_brief(score: Score, said: Collection[str] = ()) -> Section:
    """The main figures, with the remarks that have not been `said` already."""
    card, remarks = score.overall, _notes(remark for remark in score.remarks if remark not in said)
    return Section(_facts(score), [*remarks, _rates(card), _escaped(score), _predictions(card)])


def changed_label_table(changes: Sequence[Sequence[str]], *, replaced: bool) -> Table:
    """Each measurement of an addition that differs from the study's."""
    labels = count(len(changes), "label of the study differs", "labels of the study differ")
    title = f"{labels}: {'replaced' if replaced else 'not replaced'}"
    return Table(["cycle", "column", "in the study", "in the file"], changes, title=title, most=len(changes))


def rule_record_table(decision: str, records: Sequence[RuleRecord]) -> Table:
    """How the rules of a decision do on added cycles."""
    rows: list[list[str | Span]] = []
    for each in sorted(records, key=lambda each: not each.falls):
        if each.now.covered:
            rates = percent(each.now.confidence), percent(each.before.confidence)
            remark = Span("no longer holds", "stop") if each.falls else Span("holds")
            rows.append([each.rule, _of(each.now.support, each.now.covered), *rates, remark])
    title = f"The rules of {decision} on the cycles that they have not learned from"
    return Table(["rule", "right", "now", "in learning", ""], rows, (1, 2, 3), title)


def comparison_document(
    comparison: Comparison, study: Study | None = None, files: Sequence[TablePath] = ()
) -> Document:
    """Which version is better. With the study, it names the versions and the files exactly, as a record."""
    (first, second), cycles = (f"version {n}" for n in comparison.numbers), comparison.second.cycles
    answer, *reasons = comparison.conclusion
    differences = []
    for each in comparison.differences:
        both = each.first, each.second
        figures = [_of(round(x), each.cycles) if each.is_count else brief(x, 3) for x in both]
        luck = "under 0.1 %" if each.luck < 0.001 else percent(each.luck, 1 if each.luck < 0.1 else 0)
        better = f"version {each.better}" if each.better else ""
        differences.append([each.measure, *figures, "" if each.first == each.second else luck, better])
    note = "Luck is the chance of so large a difference between equally good versions."
    note += " Each group counts as one piece of evidence." if cycles.groups is not None else ""
    changed = [[cell or "" for cell in cycle.values()] for cycle in comparison.changed]
    headings = ["cycle", first, second, "deserved", f"reason of {second}"]
    blocks: list[Block] = [
        Span(answer, "strong"),
        *reasons,
        *_notes(comparison.remarks),
        Table(["", first, second, "luck", "better"], differences, (1, 2, 3), "Side by side", note),
        *(_record(comparison, study, files) if study else ()),
        Table(headings, changed, title=f"The verdict changes for {count(len(changed), 'cycle')}", most=20),
    ]
    facts = f"{count(len(cycles), 'cycle')}, {comparison.second.measured:,} measured"
    if comparison.left_out:
        facts += f"; {comparison.left_out:,} more left out, as a version learned from them"
    return Document(f"{second.capitalize()} against {first}", blocks, facts, cycles.settings.simulated)


def _record(comparison: Comparison, study: Study, files: Sequence[TablePath]) -> list[Table]:
    cards = comparison.first, comparison.second
    figures = [
        replace(table, title=f"{table.title} of version {card.version.number}")
        for card in cards
        for table in (_rates(card), _predictions(card))
    ]
    records = [study.history.version(number) for number in comparison.numbers]
    rows = [
        ["Digest", *(record.digest for record in records)],
        ["Saved", *(f"{record.time:%Y-%m-%d %H:%M} by {record.author}" for record in records)],
        ["Message", *(record.message for record in records)],
        ["Learning cycles", *(f"{len(c.version.cases):,} ({c.version.cases.fingerprint})" for c in cards)],
        ["Rules", *(str(sum(len(book.active) for book in c.version.books.values())) for c in cards)],
    ]
    return [
        *figures,
        Table(["", *(f"version {record.number}" for record in records)], rows, title="The versions"),
        Table(["file", "SHA-256"], [[str(path), _checksum(path)] for path in files], title="The files"),
    ]


def _checksum(path: TablePath) -> str:
    if not isinstance(path, Path) or not path.is_file():
        return "not a single file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _facts(score: Score) -> str:
    versions = f"{'Versions' if len(score.by_version) > 1 else 'Version'} {some(score.by_version)}"
    return f"{versions}: {score.overall.measured:,} of {count(len(score.cycles), 'cycle')} measured"


def _notes(remarks: Iterable[str]) -> list[Span]:
    return [Span(f"Note: {remark}", "check") for remark in remarks]


def _tiles(card: Scorecard) -> doc.Figures:
    escapes, tone = card.escapes, "stop" if card.escapes.passed else ""
    figures = [
        doc.Figure("measured", f"{card.measured:,}", f"of {count(len(card.cycles), 'cycle')}"),
        doc.Figure("bad passed as ok", _of(escapes.passed, escapes.bad), _rate(escapes.rate), tone),
        doc.Figure("good stopped", _good(card, STOP), _rate(card.good_given(STOP))),
        doc.Figure("good sent to check", _good(card, CHECK), _rate(card.good_given(CHECK))),
    ]
    return doc.Figures(figures)


def _rates(card: Scorecard) -> Table:
    """Escapes and false stops, beside what was promised."""
    by_name, rows = card.escapes_by_name, []
    if by_name:
        promised = percent(card.escapes.promised) if len(by_name) == 1 else ""
        rows.append(["Bad cycles passed as ok", *_escape_cells(card.escapes), promised])
    if len(by_name) > 1:
        for name, each in by_name.items():
            rows.append([f"  with a bad {name}", *_escape_cells(each), percent(each.promised)])
    if card.tally.good:
        rows.append(["Good cycles stopped", _good(card, STOP), _rate(card.good_given(STOP)), ""])
        rows.append(["Good cycles sent to check", _good(card, CHECK), _rate(card.good_given(CHECK)), ""])
    note = f"The rates allow for how often each verdict was measured. In brackets: the {percent(LEVEL)} interval."
    headings = ["", "measured parts", "rate for all parts", "promised"]
    return Table(headings, rows, (1, 2, 3), "The verdict", note)


def _escaped(score: Score) -> Table:
    rows = []
    for each in score.escaped:
        cycle = f"{each['cycle']} ({each['time']})" if each["time"] else each["cycle"]
        found = (f"{name} {brief(x, 8)}" for name, x in each["measured"].items())
        rows.append([cycle, str(each["version"]), ", ".join(found)])
    return Table(["cycle", "version", "measured"], rows, (1,), "Bad parts that passed", most=20)


def _predictions(card: Scorecard) -> Table:
    rows = []
    for name, target in card.targets.items():
        figures = [f"{target.figures.cases:,}", brief(target.figures.mae, 3), _bias(target)]
        rows.append([_with_unit(card, name), *figures, _rate(target.estimated_coverage)])
    interval = f"within the {percent(card.cycles.settings.verdict.interval)} interval"
    headings = ["", "measured", "mean error", "bias", interval]
    return Table(headings, rows, range(1, 5), "Predictions", "Bias is predicted minus measured.")


def _rules(score: Score, with_text: bool) -> Table:
    rows = []
    for rule in (rule for rule in score.rules if rule.measured):
        version = f" (version {rule.version})" if len(score.by_version) > 1 else ""
        counts = f"{rule.fired:,}", _of(rule.right, rule.measured)
        rates = _rate(rule.estimated_confidence), percent(rule.learned_confidence)
        remarks = "no longer holds" if rule.falls else "", rule.text if with_text else ""
        rows.append([f"{rule.decision} {rule.rule}{version}", *counts, *rates, *remarks])
    headings = ["rule", "fired", "right", "rate", "in learning", "", ""]
    return Table(headings, rows, range(1, 5), "The rules' record")


def _breakdown(title: str, heading: str, whole: Scorecard, cards: dict[str, Scorecard]) -> Table:
    headings = [heading, "measured", "bad passed", "escape rate", "good stopped", "good checked"]
    headings += [f"{name} right" for name in whole.decisions] + [f"{name} bias" for name in whole.targets]
    rows = []
    for label, card in cards.items():
        row = [label, f"{card.measured:,}", *_escape_cells(card.escapes)]
        row += [_good(card, STOP), _good(card, CHECK)]
        row += [percent(card.decisions[n].accuracy if n in card.decisions else None) for n in whole.decisions]
        row += [_bias(card.targets[n]).partition(" ")[0] if n in card.targets else "–" for n in whole.targets]
        rows.append(row)
    return Table(headings, rows, range(1, len(headings)), title)


def _capability(score: Score, with_charts: bool) -> Section:
    """For the quality manager: the indices of each size and part number, and then the charts."""

    def name(each: Capability) -> str:
        return _with_unit(score.overall, each.size) + (f" of {each.part}" if each.part else "")

    def index(figure: Estimate | None) -> str:
        return f"{figure.value:.2f} ({figure.low:.2f} to {figure.high:.2f})" if figure else "–"

    found = score.capabilities
    rows = [[name(e), f"{len(e.values):,}", *(index(e.indices.get(key)) for key in INDICES)] for e in found]
    note = (
        "From measured parts only, taken as normally distributed. Cp and Cpk use the spread from one part to "
        f"the next; Pp and Ppk that of all parts. In brackets: the {percent(LEVEL)} interval."
    )
    blocks: list[Block] = [Table(["size", "parts", *INDICES], rows, range(1, 6), note=note)]
    for caveat in dict.fromkeys(each.caveat for each in found if each.caveat):
        blocks.append(Span(f"{some((name(e) for e in found if e.caveat == caveat), 4)}: {caveat}", "check"))
    if with_charts:
        blocks += [Section(name(each), _control_charts(each)) for each in found[:_MOST_CHARTED]]
        if len(found) > _MOST_CHARTED:
            blocks.append(f"The {_MOST_CHARTED} least capable are drawn.")
    return Section("Process capability", blocks)


def _control_charts(each: Capability) -> list[Block]:
    values, order, chart = each.values, np.arange(1, len(each.values) + 1), each.chart
    heights, edges = np.histogram(values, int(np.clip(np.sqrt(len(values)), 5, 40)), weights=each.weights)
    tolerance = [at for at in each.tolerance if np.isfinite(at)]
    marks = [Limit(at, f"tolerance {brief(at, 8)}", upright=True) for at in tolerance]
    span = np.append(edges, tolerance)
    x_range = span.min() - 0.05 * np.ptp(span), span.max() + 0.05 * np.ptp(span)
    note = "Each measured part counts for all that it stands for." if each.weights.max() > 1 else ""
    bars = doc.Band(edges.repeat(2)[1:-1], np.zeros(2 * len(heights)), heights.repeat(2))
    histogram = Plot("Histogram", [bars, *marks], note, x_range=x_range)
    if chart is None:
        return [Plot("Measured parts in order", [Line(order, values, dots=True)], each.caveat), histogram]
    *of_values, jumps = chart.signals.values()
    marked, digits = np.any(of_values, axis=0), max(0, 2 - int(np.floor(np.log10(chart.sigma))))

    def limit(label: str, at: float, tone: str = "check") -> Limit:
        return Limit(at, f"{label} {at:.{digits}f}", tone)

    individuals = [Line(order, values), Line(order[marked], values[marked], "stop", dots=True)]
    limits = [*map(limit, ("LCL", "UCL"), chart.limits), limit("mean", chart.centre, "quiet")]
    ranges = [Line(order, chart.ranges), Line(order[jumps], chart.ranges[jumps], "stop", dots=True)]
    range_limits = limit("mean", chart.mean_range, "quiet"), limit("UCL", chart.range_limit)
    marked_ids = {sign: each.ids[rows] for sign, rows in chart.signals.items() if rows.any()}
    signals = [[sign, f"{len(ids):,}", some(ids, 12)] for sign, ids in marked_ids.items()]
    return [
        Plot("Individuals", [*individuals, *limits], "The measured parts in order. A red dot is a signal."),
        Plot("Moving range", [*ranges, *range_limits]),
        Table(["signal", "parts", "cycles"], signals, (1,)) if signals else "The charts show no signal.",
        histogram,
    ]


def _plots(card: Scorecard) -> list[Plot]:
    cycles, order = card.cycles, np.arange(1, len(card.cycles) + 1)
    # Each given verdict has its own height within a row, so that one can't hide another.
    heights = cycles.deserved + (cycles.given - 1) * 0.2
    got = {verdict: cycles.measured & (cycles.given == verdict.level) for verdict in VERDICTS}
    layers = [Line(order[rows], heights[rows], verdict, dots=True) for verdict, rows in got.items()]
    note = "The colour is the verdict that was given, so a green dot in the top row is an escape."
    plots = [Plot("Deserved verdict", layers, note, y_labels=dict(enumerate(VERDICTS[:ERROR])))]
    for name, target in card.targets.items():
        tones = {"": target.known & target.covered, "stop": target.known & ~target.covered}
        dots = [Line(order[rows], target.errors[rows], tone, dots=True) for tone, rows in tones.items()]
        note = "Predicted minus measured. Red: outside the interval."
        plots.append(Plot(_with_unit(card, name), [*dots, Limit(0, tone="quiet")], note))
    return plots


def _with_unit(card: Scorecard, name: str) -> str:
    unit = card.cycles.settings.unit(name)
    return f"{name} [{unit}]" if unit and unit not in name else name


def _rate(estimate: Estimate) -> str:
    """A share with its interval: `18 % (7 to 34 %)`."""
    decimals = 1 if estimate.high < 0.1 else 0
    interval = f"{percent(estimate.low, decimals).removesuffix(' %')} to {percent(estimate.high, decimals)}"
    return f"{'unknown' if estimate.value is None else percent(estimate.value, decimals)} ({interval})"


def _bias(target: TargetScore) -> str:
    bias = target.estimated_bias
    if bias is None or bias.value is None:
        return brief(target.bias, 2)
    return f"{brief(bias.value, 2)} ({brief(bias.low, 2)} to {brief(bias.high, 2)})"


def _escape_cells(escapes: Escapes) -> list[str]:
    return [_of(escapes.passed, escapes.bad), _rate(escapes.rate) if escapes.bad else "–"]


def _good(card: Scorecard, level: int) -> str:
    """How many of the good cycles got the verdict of this level."""
    return _of(card.tally.table[OK, level], card.tally.good)


def _of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}"
