"""What a version holds, and what changes from one version, or one draft, to the next."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knowledge.analysis.evaluation.differences import Difference, Preview
from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS
from knowledge.base.wording import count, listed, percent, rate_text, some
from knowledge.learning.life_features import FEWEST_LIVES
from knowledge.learning.life_models import find_endings, lives_text
from knowledge.learning.normal_page import NormalProblem
from knowledge.learning.page_text import promise_reasons
from knowledge.learning.prediction import measured_rows
from knowledge.learning.snapshot import Snapshot
from knowledge.reports.document import Block, Document, Section, Span, Table, Words
from knowledge.rules.rulefile import rule_path
from knowledge.settings.sections import NORMAL_PAGE
from knowledge.study.history import History

_MINUTE = "%Y-%m-%d %H:%M"
_MOST_LINES = 300
_FAR_OUTSIDE = 0.2
"""In widths of a band. A cycle that is nearer is one of the false alarms that the rate allows."""


def version_table(history: History, released: int | None) -> Table:
    """Every version, the oldest first. The rules of what is normal count only in a study without decisions."""
    versions, faults = history.readable()
    rows: dict[int, list[Words]] = {}
    for number, fault in faults.items():
        rows[number] = [Span("damaged", "stop"), "", "", "", "", "", fault]
    for each in versions:
        rules = sum(len(each.books[name].active) for name in each.settings.decisions or each.books)
        state, time = Span("released" if each.number == released else "", "ok"), f"{each.time:{_MINUTE}}"
        rows[each.number] = [state, each.digest, time, each.author, each.kind, f"{rules:,}", each.message]
    headings = ["version", "", "digest", "time", "author", "by", "rules", "message"]
    return Table(headings, [[str(n), *rows[n]] for n in sorted(rows)], (0, 6), most=len(rows))


def release_table(history: History) -> Table:
    """Every release, the oldest first."""
    rows = [
        [str(each.number), each.digest, f"{each.time:{_MINUTE}}", each.author, each.approver, each.message]
        for each in history.releases()
    ]
    headings = ["version", "digest", "time", "released by", "approved by", "message"]
    return Table(headings, rows, (0,), "Releases", most=len(rows))


def promise_document(snapshot: Snapshot, *more: Block) -> Document:
    """The promise with its reasoning in full, and whatever `more` there is to say of it."""
    blocks = Span(snapshot.promise, "strong"), *promise_reasons(snapshot), *more
    return Document("How the promise was found", blocks)


def learned_blocks(snapshot: Snapshot, folder: Path) -> list[Block]:
    """The promise of a version, and then what was learned for each decision and target."""
    settings, lines = snapshot.settings, dict[str, list[str]]()
    for name, book in snapshot.books.items():
        trial = book.trials.get(book.kind)
        right = f", {percent(trial.accuracy)} right on held-out cycles" if trial else ""
        lines[name] = [f"{count(len(book.active), f'{book.kind} rule')} in {folder / rule_path(name)}{right}"]
        if name in snapshot.risk_predictors:
            lines[name].append("where no rule objects, a predictor chooses between ok and check")
    for predictor in snapshot.predictors:
        cycles = count(len(measured_rows(snapshot.cases, predictor.targets[0])), "cycle")
        for name in predictor.targets:
            lines[name] = [f"predictor from {cycles}; {predictor.ensemble.calibration}"]
    for name, chosen in settings.lives.chosen.items():
        features = [settings.life_features[each] for each in chosen]
        if not all(each.is_usual for each in features):
            lines[name].append("uses how the values have changed over the life")
        if moving := [each.source for each in features if each.is_usual]:
            lines[name].append(f"watches for steps from the usual value in {some(moving, 5)}")
    if settings.data.life:
        lines["cycles left"] = _lives_lines(snapshot)
    first, *others = _normal_lines(snapshot)
    lines["what is normal"] = [f"{first}, in {folder / rule_path(NORMAL_PAGE)}", *others]
    rows = [["" if k else f"  {name}:", line] for name, own in lines.items() for k, line in enumerate(own)]
    return [Span(snapshot.promise, "strong"), Table(["", ""], rows, most=len(rows))]


def _lives_lines(snapshot: Snapshot) -> list[str]:
    lives = snapshot.lives
    lines = [f"from {lives_text(find_endings(snapshot.settings, snapshot.cases))}"]
    if lives.countdown is None:
        lines = [f"too few lives have ended ({lives.ended}) to tell the cycles left; it takes {FEWEST_LIVES}"]
    if lives.wearing:
        lines.append(f"a stop for {listed(lives.wearing)} is taken for wear, and holds until the life ends")
    return lines


def _normal_lines(snapshot: Snapshot) -> list[str]:
    """What `learn` says of what is normal. Beside rules that judge, the first line is enough."""
    normal, rate = snapshot.normal, rate_text(snapshot.settings.verdict.false_alarm_rate)
    inputs, relations = count(len(normal.sensors), "input"), count(len(normal.relations), "relation")
    lines = [f"limits for {inputs}" + (f", and {relations} between them" if normal.relations else "")]
    if not normal.is_alone:
        return lines
    lines.append(f"An unusual cycle gets check; about {rate} of the good ones will.")
    if not snapshot.predictors and not any(problem.faults for problem in snapshot.problems.values()):
        lines[-1] += " Only your own rule stops the machine."
    problem = snapshot.pages[NORMAL_PAGE].problem
    assert isinstance(problem, NormalProblem)
    odd = np.argsort(-problem.oddness, kind="stable")[: np.count_nonzero(problem.oddness > _FAR_OUTSIDE)]
    if len(odd):
        oddest = some(snapshot.cases.ids[odd], 12)
        lines.append(f"Odd among the learning cycles, the oddest first: {oddest}. Were they good?")
    return lines


def _changes(lines: Sequence[str], most: int = _MOST_LINES) -> list[Block]:
    """Lines such as `R3 added: …`, in a colour where a rule came or went."""
    blocks: list[Block] = [
        Span(line, "ok" if " added:" in line[:16] else "stop" if " removed:" in line[:16] else "")
        for line in lines[:most]
    ]
    return [*blocks, f"and {count(len(lines) - most, 'more change')}" if lines[most:] else None]


def difference_blocks(difference: Difference) -> list[Block]:
    """What changed between two versions."""
    cycles = difference.cycles
    if not difference.parts and not cycles:
        return ["No difference."]
    sections = [Section(heading, _changes(lines)) for heading, lines in difference.parts.items()]
    if cycles is None:
        return [*sections, "The verdicts can't be compared: the newer cycles lack an input of the older one."]
    verb = "changes" if len(cycles) == 1 else "change"
    changed = f"{len(cycles):,} of the {count(difference.tried, 'learning cycle')} {verb} verdict"
    return [*sections, changed, some(cycles)]


def effect_sentences(preview: Preview) -> list[Words]:
    """What edits do to the bad and the good cycles, where those are known, and to the count of each verdict."""
    before, after = preview.before, preview.after

    def figure(was: int, now: int, whole: int) -> Span:
        if was == now:
            return Span(f"{now:,} of {whole:,}", "strong")
        return Span(f"{now:,} of {whole:,} (was {was:,})", "ok" if now < was else "stop")

    passed = "Bad parts passed: ", figure(before.bad_ok, after.bad_ok, after.bad)
    held_back = figure(before.good_not_ok, after.good_not_ok, after.good)
    measured: Words = "Good parts held back: ", held_back
    if after.bad:
        measured = *passed, " · good parts held back: ", held_back
    counts = []
    for name in (VERDICTS[level] for level in (OK, CHECK, STOP)):
        was, now = before.given[name], after.given[name]
        counts.append(f"{now:,} {name}" + (f" (was {was:,})" if was != now else ""))
    verdicts = Span(f"On {preview.title}: {', '.join(counts)}", "quiet")
    return [measured, verdicts] if after.bad or after.good else [verdicts]


def preview_blocks(preview: Preview) -> list[Block]:
    """The edits, and all that they do."""
    changed = f"{count(len(preview.cycles), 'cycle changes', 'cycles change')} verdict"
    return [
        *_changes(preview.rules, 30),
        *effect_sentences(preview),
        f"{changed}: {some(preview.cycles)}" if preview.cycles else changed,
        preview.promise,
        *(Span(f"Note: {note}", "check") for note in preview.notes),
    ]
