"""`reducts`, `select` and `conflicts`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knowledge.base.errors import InputError
from knowledge.base.wording import count, percent, some
from knowledge.reports.document import Table
from tui.cli import shared
from tui.cli.output import progress_bar, say, show
from tui.cli.shared import Many, Text, items, pairs

if TYPE_CHECKING:
    from knowledge.learning.problem import Problem
    from knowledge.learning.snapshot import Snapshot
    from knowledge.study import Study
    from knowledge.workflows.select.trials import Trial

Limit = Annotated[int, Option(min=1, help="List at most this many.")]
Attributes = Annotated[Text, Option(metavar="A,B,…", help="Start from these attributes.")]


def _today(study: "Study") -> "Snapshot":
    from knowledge.workflows.learn import current_state
    from knowledge.workflows.select.choices import as_learn_takes_it

    shared.announce_compiling()
    with progress_bar() as progress:
        return as_learn_takes_it(current_state(study, progress))


def _problem(study: "Study", decision: str | None, attributes: str | None = None) -> "Problem":
    today = _today(study)
    problem = today.problems[today.settings.decision(decision)]
    return problem.steered(items(attributes)) if attributes else problem


def reducts(
    folder: shared.StudyFolder,
    decision: shared.DecisionName = None,
    attributes: Attributes = None,
    limit: Limit = 20,
) -> None:
    """The smallest sets of attributes that tell the classes apart as well as all do.

    \b
    Example: drsa-expert reducts line-4 --decision burn
    """
    from knowledge.workflows.select.choices import undirected
    from knowledge.workflows.select.trials import reducts_of

    problem = _problem(shared.open_study(folder), decision, attributes)
    with progress_bar() as progress:
        found = reducts_of(problem, progress)
    if waiting := undirected(problem):
        say(f"Without a direction, {some(waiting, 4)} can tell the cycles apart by noise alone.", "yellow")
        say(f"Give directions first: drsa-expert select {folder} --directions\n", "yellow")
    partial = "" if found.complete else " found by a bounded search; the list is partial"
    say(f"{problem.name}: {count(len(found.reducts), 'reduct')}{partial}", "bold")
    for reduct in found.reducts[:limit]:
        say(f"  {len(reduct)}: {', '.join(reduct)}")
    if len(found.reducts) > limit:
        say(f"  and {len(found.reducts) - limit:,} more; --limit shows them")
    say(f"A reduct need not hold on other cycles. `drsa-expert select {folder}` tries the most promising.")
    say(f"\nCore: {', '.join(found.core) or 'empty'}\nQuality of approximation: {found.quality:.3f}")
    names = sorted(found.counts, key=lambda name: (found.quality_without[name], -found.counts[name]))
    rows = [[name, f"{found.quality_without[name]:.3f}", f"{found.counts[name]:,}"] for name in names]
    show([Table(["attribute", "quality without it", "in reducts"], rows, (1, 2), most=len(rows))])


def select(
    folder: shared.StudyFolder,
    decision: shared.DecisionName = None,
    attributes: Attributes = None,
    pin: Annotated[Many, Option(metavar="NAME", help="Keep this attribute in every subset.")] = None,
    forbid: Annotated[Many, Option(metavar="NAME", help="Keep this attribute or sensor out.")] = None,
    prefer: Annotated[Many, Option(metavar="NAME=WAY", help="Try gain, cost or unknown.")] = None,
    auto: Annotated[bool, Option("--auto", help="Run the loop to its end, unattended.")] = False,
    fewest: Annotated[bool, Option("--fewest-sensors", help="Find the fewest for the study.")] = False,
    keep: Annotated[int | None, Option(metavar="N", help="Use only the best N sensors.")] = None,
    directions: Annotated[bool, Option("--directions", help="Suggest preferences instead.")] = False,
    log: Annotated[bool, Option("--log", help="List the trials so far instead.")] = False,
    adopt: Annotated[int | None, Option(metavar="TRIAL", help="Write a trial to study.toml.")] = None,
) -> None:
    """Try subsets of attributes, ranked by cross-validation, and log each trial.

    \b
    Example: drsa-expert select line-4 --fewest-sensors
    Example: drsa-expert select line-4 --decision burn --pin Fn --forbid ae_kurtosis
    """
    from knowledge.workflows.select import choices, sensors, trials

    study = shared.open_study(folder)
    if fewest or keep is not None:
        if decision or attributes or pin or forbid or prefer or auto or directions or log or adopt:
            raise InputError("--fewest-sensors and --keep are for the whole study, and take no other option")
        _fewest_sensors(study, keep)
    elif adopt is not None:
        _adopt(study, adopt)
    elif log:
        _show_trials(trials.logged_trials(study, decision and study.settings().decision(decision)))
    else:
        problem = _problem(study, decision, attributes)
        banned = choices.with_their_past(problem, sensors.attributes_named(problem, forbid or ()))
        problem = problem.steered(pin=pin or (), forbid=banned, prefer=pairs("--prefer", prefer, "NAME=gain"))
        if directions:
            _show_directions(problem)
        else:
            _search(study, problem, auto)


def _search(study: "Study", problem: "Problem", auto: bool) -> None:
    from knowledge.workflows.select import trials

    with progress_bar() as progress:
        found = trials.log_trials(study, trials.propose(study, problem, progress, auto=auto))
        everything = trials.try_attributes(study, trials.with_all_attributes(problem), trials.ALL, progress)
    _show_trials(found)
    best = trials.recommended(found, everything)
    say(f"\nThe choice is trial {best.number}: {some(best.attributes, 12)}", "bold")
    say(f"It gets {best.compared_with(everything)}.")
    _show_spare_sensors(study, problem, best)
    say(f"\nTo use trial {best.number}: drsa-expert select {study.folder} --adopt {best.number}")


def _adopt(study: "Study", number: int) -> None:
    from knowledge.workflows.select.trials import adopt, logged_trials

    trial = next((each for each in logged_trials(study) if each.number == number), None)
    if trial is None:
        raise InputError(f"{study.folder} has no trial {number}; `drsa-expert select --log` lists them")
    base = _problem(study, trial.decision)
    with progress_bar() as progress:
        adopt(study, trial.applied_to(base), base, progress, searched=trial.was_searched)
    say(f"{trial.decision} now learns from: {', '.join(trial.attributes)}")
    if (nested := study.settings().decisions[base.name].nested_accuracy) is not None:
        say(f"Expect {percent(nested, 1)} of new cycles to get the right class.")
    _show_spare_sensors(study, base, trial)
    say(f"Next: drsa-expert learn {study.folder}")


def _fewest_sensors(study: "Study", keep: int | None) -> None:
    from knowledge.workflows.select.sensors import fewest_sensors

    today = _today(study)
    with progress_bar() as progress:
        found = fewest_sensors(today, study.latest(), progress)
    show(found.document())
    if keep is not None:
        say(f"\n{found.keep(study, found.of_size(str(keep)))}\nNext: drsa-expert learn {study.folder}")
    elif found.recommended is not found.sets[0]:
        say(f"\nTo do so: drsa-expert select {study.folder} --keep {len(found.recommended.sensors)}")


def _show_spare_sensors(study: "Study", problem: "Problem", trial: "Trial") -> None:
    from knowledge.workflows.select.sensors import list_sensors

    sensors = list_sensors(problem.settings, problem.name, study.latest())
    if spare := [sensor.name for sensor in sensors if sensor.is_spare(trial.attributes)]:
        say(f"With trial {trial.number} learned and released, you can unplug: {', '.join(spare)}")


def _show_trials(trials: Sequence["Trial"]) -> None:
    from knowledge.workflows.select.trials import TRIAL_HEADINGS

    if not trials:
        say("No trials yet.")
    for decision, method in dict.fromkeys((trial.decision, trial.method) for trial in trials):
        say(f"{decision}: {method} rules, on held-out cycles", "bold")
        rows = [trial.cells for trial in trials if (trial.decision, trial.method) == (decision, method)]
        show([Table(TRIAL_HEADINGS, rows, range(6), most=len(rows))])


def _show_directions(problem: "Problem") -> None:
    from knowledge.workflows.select.choices import suggest_direction

    found = {name: suggest_direction(problem, name) for name in problem.attributes}
    names, now = sorted(found, key=lambda name: -abs(found[name].correlation)), problem.vocabulary.attributes
    rows = [[name, now[name].preference, found[name].preference, found[name].evidence] for name in names]
    show([Table(["attribute", "now", "suggested", "evidence"], rows, most=len(rows))])
    say("Nothing was changed. Take those that the physics supports, with --prefer or in study.toml.")


def conflicts(
    folder: shared.StudyFolder,
    decision: shared.DecisionName = None,
    attributes: Attributes = None,
    limit: Limit = 20,
) -> None:
    """Cycles whose labels contradict each other, and the fewest to measure again.

    \b
    Example: drsa-expert conflicts line-4 --decision burn
    """
    from knowledge.workflows.labels import conflicts_of

    problem = _problem(shared.open_study(folder), decision, attributes)
    found = conflicts_of(problem, limit)
    say(f"{problem.name}: {count(found.count, 'pair')} of cycles in conflict", "bold")
    if found.count:
        ids, labels = problem.ids, [problem.decision.classes[rank] for rank in problem.table.ranks]
        rows = [[ids[above], labels[above], ids[below], labels[below]] for above, below in found.pairs]
        headings = "this cycle", "is", "yet no worse on any attribute than", "which is"
        show([Table(headings, rows, most=limit)])
        quality = "the fewest possible" if found.exact else "approximate, as values are missing"
        say(f"\nWithout these {len(found.remeasure):,} ({quality}) no conflict is left. Measure them again:")
        say("  " + ", ".join(ids[found.remeasure]))
