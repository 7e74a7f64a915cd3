"""The operating window as a document."""

from collections.abc import Collection

import numpy as np

from knowledge.analysis.window.chances import CONFIDENCE
from knowledge.analysis.window.experience import Axis, positions
from knowledge.analysis.window.window import Box, SettingChoice, SettingRun, Window
from knowledge.base.wording import brief, count, percent, rate_text, some
from knowledge.data.tally import LEVEL
from knowledge.reports.document import Block, Document, Meter, Section, Span, Table, Words
from knowledge.rules.vocabulary import formula_text

_FEW_LEVELS = 6
_FAR_OVER = 0.3


def window_document(window: Window, *, evidence: bool = True) -> Document:
    """What to set, and with `evidence` the map, the runs and what it all rests on."""
    best, limit = window.best, rate_text(window.limit)
    if window.box and best:
        bound = percent(window.grid.high[np.ix_(*window.box)].max(), 1)
        headline = f"Within these ranges, the chance of a bad part is at most {bound} (the limit is {limit})."
        blocks: list[Block] = [Span(headline, "ok"), _ranges(window, window.box), _best(window, best)]
        blocks.append(_earlier_dressing(window, best))
    else:
        run = window.runs[0]
        blocks = [
            Span(f"Nothing is recommended: no tested setting is sure to keep scrap under {limit}.", "check"),
            f"The best that was run: {_settings_text(window, run.values)}. It made {run.bad:,} bad of "
            f"{count(run.parts, 'part')}, so its true scrap may be {_interval(run)}.",
            Section("What to try next", _trials(window)),
        ]
    if evidence:
        blocks += [_map(window), _runs(window), Section("What this rests on", _notes(window))]
    facts = f"version {window.version}, {count(len(window.experience.bad), 'cycle')}"
    return Document("What to set", blocks, facts, window.simulated)


def _ranges(window: Window, box: Box) -> Table:
    rows = []
    for axis, levels, inside in zip(window.settings, window.grid.levels, box, strict=False):
        values = levels[inside]
        if len(values) > 1 and axis.has_steps_between:
            text = f"{axis.text(values[0])} to {axis.with_unit(values[-1])}"
        else:
            text = " or ".join(map(axis.with_unit, values))
        rows.append([axis.name, f"{text} (fixed)" if axis.name in window.fixed else text])
    if parts := window.grid.parts(len(box[-1])):
        rows.append(["dress", f"after at most {count(parts, 'part')}"])
    return Table(["setting", "range"], rows)


def _best(window: Window, best: SettingChoice) -> str:
    aim = "The best setting"
    if window.maximised is not None:
        aim = f"The best setting, with the highest {formula_text(window.maximised)}"
        if len(window.maximised.program) > 1:
            aim += f" ({brief(window.gain(np.array([best.values]))[0])})"
    dressing = "" if best.parts is None else f" There, dress after {count(best.parts, 'part')}."
    chance = "under 0.1 %" if best.chance < 0.001 else f"about {percent(best.chance, 1)}"
    return (
        f"{aim}: {_settings_text(window, best.values)}.{dressing} The chance of a bad part should be "
        f"{chance}, and is at worst {percent(best.chance_high, 1)}."
    )


def _settings_text(window: Window, values: tuple[float, ...], apart_from: Collection[int] = ()) -> str:
    """A value for each chosen setting, in a line."""
    axes = enumerate(window.settings)
    return ", ".join(f"{axis.name} {axis.with_unit(values[k])}" for k, axis in axes if k not in apart_from)


def _earlier_dressing(window: Window, best: SettingChoice) -> str:
    """Why a setting is recommended although it has made much scrap. Of several, the nearest to the best."""
    with_scrap = [run for run in window.runs if run.bad > window.limit * run.parts]
    cured = [run for run in with_scrap if run.early_parts and run.early_bad < run.bad]
    if not cured:
        return ""
    places = positions(window.settings, np.array([best.values, *(run.values for run in cured)]))
    run = cured[int(np.abs(places[1:] - places[0]).sum(axis=1).argmin())]
    return (
        f"Earlier dressing is why settings with much scrap are recommended. At {_settings_text(window, run.values)}, "
        f"{percent(run.scrap.value)} of the parts were bad, since the wheel ran too long. Of those among the first "
        f"{run.between_dressings:,} after dressing, {run.early_bad:,} of {run.early_parts:,} were bad."
    )


def _trials(window: Window) -> list[Block]:
    """What to do when nothing is recommended."""
    if not (trials := window.trials()):
        return [
            f"No trial within the tested region is likely to come under {rate_text(window.limit)}. "
            "Try settings beyond it, near the best, or look for a cause that is not among the settings."
        ]
    headings = [*(axis.heading for axis in window.settings), "chance of a bad part", "at most"]
    rows = [
        [*_cells(window, each.values), percent(each.chance), percent(each.chance_high)] for each in trials
    ]
    return [
        "These settings are both promising and little known. Make some parts at each, measure them, "
        "and add them to the study.",
        Table(headings, rows, range(len(headings))),
    ]


def _runs(window: Window) -> Table:
    has_lives, has_faults = window.experience.age is not None, len(window.experience.outcomes) > 1
    headings = [axis.heading for axis in window.settings]
    headings += ["parts", "bad", "scrap", f"{percent(LEVEL)} interval"]
    headings += ["dress after", "scrap until then"] if has_lives else []
    rows: list[list[Words | Meter]] = []
    for run in window.runs:
        row = [*_cells(window, run.values), f"{run.parts:,}", f"{run.bad:,}"]
        row += [percent(run.scrap.value), _interval(run)]
        if run.early_parts:
            row += [f"{run.between_dressings:,}", percent(run.early_bad / run.early_parts)]
        elif has_lives:
            row += ["–", "–"]
        meter = Meter(run.scrap.low, run.scrap.high, run.scrap.value, (window.limit,))
        rows.append([*row, run.commonest_fault if has_faults else "", meter])
    title = "The settings that were run, least scrap first"
    return Table([*headings, "main fault" if has_faults else "", ""], rows, range(len(headings)), title)


def _map(window: Window) -> Table | None:
    """Over the two settings that matter most, with the others at their best."""
    grid, settings, best = window.grid, window.settings, window.best_index
    chance, maximised = grid.expected.mean(axis=(-1, -2)), window.maximised.names if window.maximised else ()
    free = [k for k, size in enumerate(chance.shape) if size > 1]
    if not free or best is None:
        return None
    # A setting matters by how much the chance changes along it.
    free.sort(key=lambda k: (settings[k].name not in maximised, -chance.var(axis=k).mean()))
    across, down = free[0], free[1] if free[1:] else None

    def row(levels: dict[int, int]) -> list[Span]:
        points = (levels | {across: level} for level in range(chance.shape[across]))
        return [_map_cell(window.choice(tuple(point.values()))) for point in points]

    through, note = dict(enumerate(best)), f"Across: {settings[across].heading}"
    rows: list[list[Words]] = [["", *row(through)]]
    if down is not None:
        labels = enumerate(map(settings[down].text, grid.levels[down]))
        rows = [[label, *row(through | {down: level})] for level, label in reversed(list(labels))]
        note += f"; down: {settings[down].heading}"
    title = "Parts between dressings" if window.experience.age else "The likely chance of a bad part, in %"
    if others := _settings_text(window, window.choice(best).values, apart_from=free[:2]):
        title += f", at {others}"
    headings = ["", *map(settings[across].text, grid.levels[across])]
    return Table(
        headings, rows, range(len(headings)), title, f"{note}.  * recommended  · not tested", shaded=True
    )


def _map_cell(choice: SettingChoice) -> Span:
    if not choice.tested:
        return Span("·", "quiet")
    figure = "<1" if choice.chance < 0.01 else f"{100 * choice.chance:.0f}"
    figure = figure if choice.parts is None else f"{choice.parts:,}"
    if choice.recommended:
        return Span(f"*{figure}", "ok")
    return Span(figure, "check" if choice.chance < _FAR_OVER else "stop")


def _notes(window: Window) -> list[str]:
    """What the window rests on, and what it holds for."""
    experience, (setups, parts, bad) = window.experience, window.model.held_out
    lines = [
        f"A part is bad if it deserves stop for {some(outcome.name for outcome in experience.outcomes)}. "
        f"Of {count(len(experience.bad), 'cycle')} at {count(len(window.runs), 'setting')}, "
        f"{experience.bad.sum():,} were bad. Each upper bound on a chance is {percent(CONFIDENCE)} sure."
    ]
    if setups:
        lines.append(
            f"As a test, each setting was judged from the others alone. That recommended {setups:,} of them, "
            f"where {bad:,} of {count(parts, 'part')} were bad."
        )
    elif window.box:
        lines.append(
            "Judged from the others alone, no setting was recommended. Confirm the window with a trial."
        )
    if window.model.widening > 1:
        lines.append("The test found more bad parts than expected, so the bounds were widened.")
    if window.model.unexplained:
        lines.append("The settings don't explain those bad parts, so their share is added to every chance.")
    if varying := [_varying_text(window, axis) for axis in experience.varying]:
        lines.append(f"Each chance is that of the worst case of {' and '.join(varying)}.")
    lines += [f"{name} counts up through each life, so it is taken as the age." for name in experience.clocks]
    if experience.left_out:
        lines.append(f"Left out for lack of a setting or an outcome: {count(experience.left_out, 'cycle')}.")
    return lines


def _varying_text(window: Window, axis: Axis) -> str:
    if axis.name in window.fixed:
        return f"{axis.name} ({axis.with_unit(window.fixed[axis.name])} only)"
    if axis.labels or len(axis.run) <= _FEW_LEVELS:
        return f"{axis.name} ({some(map(axis.text, axis.run))})"
    return f"{axis.name} ({axis.text(axis.run[0])} to {axis.with_unit(axis.run[-1])})"


def _cells(window: Window, values: tuple[float, ...]) -> list[str]:
    return [axis.text(value) for axis, value in zip(window.settings, values, strict=True)]


def _interval(run: SettingRun) -> str:
    return f"{100 * run.scrap.low:.0f} to {percent(run.scrap.high)}"
