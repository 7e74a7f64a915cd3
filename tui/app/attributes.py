"""Attributes: the selection loop."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from drsa_expert.attributes import Preference
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.undo import UndoHistory
from knowledge.base.wording import count
from knowledge.learning.problem import Problem
from knowledge.reports.distributions import Distribution
from knowledge.reports.document import Span
from knowledge.workflows.select import choices, trials
from knowledge.workflows.select.sensors import Sensor, fewest_sensors, list_sensors
from knowledge.workflows.select.trials import ALL, CHOSEN, Trial
from tui.app.attribute_panes import AttributeList, ByClass, Known, Subsets, TrialPane
from tui.app.handlers import FAILURES, explain, flow
from tui.app.parts.dialogs import Blank, Choice, Form, ask, confirm
from tui.app.parts.listing import Listing
from tui.app.parts.panes import DocumentPane, Filter, Panels
from tui.app.view import NO_DECISION, View, WorkEdited

_METHODS = {
    "compact": "a plain page where that does as well, else weighted",
    "plain": "always a page without weights",
    "classic": "all rules of VC-DomLEM; often many",
}
_REDUCT = "reduct"


class AttributesView(View):
    """Every change is tried on held-out cycles at once. study.toml changes only when it is adopted."""

    HELP = """
    ## Attributes
    Choose what the rules of one decision may use. Fewer attributes mean fewer sensors, and often better rules.
    Every change is tried at once, but the study changes only when you **adopt** it or **learn**.

    - **Right** is the share of cycles that got their own class from rules that did not learn from them:
      *cross-validation*. If a search found the attributes, it did not see those cycles either.
    - **Faults called ok** are check or stop cycles that were given an ok class. The verdict is more careful than the
      class; Evaluation says how many it misses.
    - **Quality** is the share of cycles that are in no conflict: the *quality of approximation*. It is shown
      once the attributes have directions.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", "Tick", tooltip="Use this attribute, or stop using it"),
        Binding("ctrl+s", "adopt", "Save", tooltip="Adopt what is ticked, for the next learning"),
        Binding("g", "propose", "Propose", tooltip="Propose the next subsets to consider"),
        Binding("ctrl+f", "fewest", "Fewest sensors", tooltip="Find the fewest sensors for the whole study"),
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Take the last change back"),
        Binding("slash", "filter", "Filter", tooltip="List only the attributes with a word in their name"),
        Binding("f", "forbid", "Forbid", tooltip="Forbid this attribute, so that no subset has it"),
        Binding("plus", "prefer('gain')", "More", tooltip="More of it is better (gain)"),
        Binding("minus", "prefer('cost')", "Less", tooltip="Less of it is better (cost)"),
        Binding("S", "take_directions(True)", "Directions", tooltip="Take all suggested directions"),
        Binding("k", "pin", "Keep", tooltip="Pin this attribute, so that every subset keeps it"),
        Binding("G", "propose(True)", "Best", tooltip="Search for the best subset, unattended"),
        Binding("K", "method", "Kind of rules", tooltip="Choose compact, plain or classic rules"),
        Binding("F", "forbid_sensor", show=False, tooltip="Forbid all attributes of a sensor"),
        Binding("0", "prefer('unknown')", show=False, tooltip="Its direction is unknown"),
        Binding("equals_sign", "take_directions(False)", show=False, tooltip="Take its suggested direction"),
        Binding("asterisk", "tick_all", show=False, tooltip="Tick all listed attributes, or none"),
        Binding("r,ctrl+y", "undo(True)", show=False, tooltip="Make the undone change again"),
        Binding("ctrl+r", "revert", show=False, tooltip="Go back to the adopted attributes"),
        Binding("v", "turn_panel", show=False, tooltip="Show the next of the lower panels"),
    ]

    known: Known
    """Set by `draw`."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._histories = defaultdict[str, UndoHistory[tuple[dict[str, Any], bool]]](UndoHistory)
        """By decision: its earlier choices, each with whether a search had a part in it."""
        self._decision = ""
        self.listing, self.subsets = AttributeList(fixed=2, classes="pane"), Subsets()

    def panes(self) -> ComposeResult:
        yield TrialPane()
        yield Filter("PS1")
        with Horizontal():
            yield self.listing
            yield ByClass()
        yield self.subsets

    @property
    def attribute(self) -> str:
        """The one under the cursor."""
        if self.listing.item is None:
            raise InputError("no attribute passes the filter")
        return self.listing.item

    @flow
    async def draw(self) -> None:
        if not self.workspace.decision:
            self.show_empty(*NO_DECISION)
            return
        self.show_content()
        problem, saved = self.workspace.problem, self.workspace.saved
        if self._decision != problem.name:
            self._decision = problem.name
            self.jobs.drop("proposing")
            self.subsets.listing("proposed").say("g proposes subsets, and G searches for the best.")

        def survey(progress: Progress) -> tuple[list[Sensor], dict[str, choices.Direction]]:
            names, directions = problem.vocabulary.attributes, {}
            for done, name in enumerate(names):
                progress("Looking for directions", done, len(names))
                directions[name] = choices.suggest_direction(problem, name)
            return list_sensors(problem.settings, problem.name, saved), directions

        self.known = Known(problem)
        self._assess()
        sensors, directions = await self.jobs.run("directions", "Looking for directions", survey)
        self.known.sensors, self.known.directions = sensors, directions
        self._show_known()

    @on(Filter.Changed)
    def _show_known(self) -> None:
        self.query_one(TrialPane).show_figures(self.known)
        self.listing.list_attributes(self.known, self.query_one(Filter).value)
        self.subsets.list_sensors(self.known)

    @flow
    async def _assess(self, origin: str = "") -> None:
        """Try the workspace's problem. No figure stays on show once its attributes have changed."""
        problem, before = self.workspace.problem, self.known
        known = self.known = Known(problem, before.sensors, before.directions)
        if origin == _REDUCT:  # The list stands, so that the next one can be tried.
            known.offer = before.offer
        else:
            self._find_reducts(problem)
        self._show_known()
        origin = origin or ("after a search" if problem.name in self.workspace.searched else CHOSEN)
        try:
            known.trial = await self._trial(problem, origin)
        except FAILURES as error:
            known.failure = explain(error)
        self._show_known()
        everything = trials.with_all_attributes(problem)
        if known.trial and problem.attributes != everything.attributes:
            known.everything = await self._trial(everything, ALL)
            self._show_known()

    @flow
    async def _find_reducts(self, problem: Problem) -> None:
        self.subsets.list_reducts(None)
        search = partial(trials.offer_reducts, problem)
        try:
            self.known.offer = await self.jobs.run("reducts", "Searching for reducts", search)
            self.subsets.list_reducts(self.known.offer)
        except FAILURES as error:
            self.subsets.list_reducts(None, explain(error))
        self._show_known()

    async def _trial(self, problem: Problem, origin: str) -> Trial:
        study = self.workspace.study
        return (await self._logged("trial", lambda p: [trials.try_attributes(study, problem, origin, p)]))[0]

    async def _logged(self, key: str, find: Callable[[Progress], list[Trial]]) -> list[Trial]:
        """Find some trials in a job, and log them."""
        study, decision = self.workspace.study, self.workspace.decision

        def work(progress: Progress) -> tuple[list[Trial], list[Trial]]:
            found = find(progress)
            with suppress(OSError):  # A study that can't be written still shows its figures.
                found = trials.log_trials(study, found)
            return found, trials.logged_trials(study, decision)

        found, log = await self.jobs.run(key, "Trying the attributes", work)
        self.subsets.list_trials("trials", log[::-1])
        return found

    def _step(self) -> tuple[dict[str, Any], bool]:
        return choices.choices_of(self.workspace.problem), self.workspace.decision in self.workspace.searched

    def _try(self, problem: Problem, searched: bool | None = None, origin: str = "") -> None:
        """Put other choices on show, as one step of undo. A change by hand to a searched set counts as searched."""
        _, was_searched = step = self._step()
        self._histories[problem.name].record(step)
        self._put(problem, was_searched if searched is None else searched, origin)

    def _put(self, problem: Problem, searched: bool, origin: str = "") -> None:
        self.workspace.try_out(problem, searched=searched)
        self.post_message(WorkEdited())
        self._assess(origin)

    @on(Listing.Moved, "AttributeList")
    @flow
    async def _plot(self, event: Listing.Moved) -> None:
        known, name = self.known, event.item
        if name in known.problem.vocabulary.attributes:
            spread = await self.jobs.run("plot", "Plotting", lambda _: Distribution.of(known.problem, name))
            self.query_one(ByClass).show(known, name, spread)

    @on(Listing.Chosen, "Subsets Listing")
    def _subset_chosen(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, Trial):
            self._try(event.item.applied_to(self.workspace.problem), event.item.was_searched)
        elif isinstance(event.item, Sensor):
            self._forbid_sensor(event.item)
        else:
            self._try(choices.using(self.workspace.problem, event.item), True, _REDUCT)

    @on(Listing.Chosen, "AttributeList")
    def action_tick(self) -> None:
        problem = self.workspace.problem
        self._try(choices.using(problem, set(problem.attributes) ^ {self.attribute}))

    def action_tick_all(self) -> None:
        self._try(choices.all_or_none(self.workspace.problem, self.listing.items))

    def action_pin(self) -> None:
        self._try(choices.pinned(self.workspace.problem, self.attribute))

    def action_forbid(self) -> None:
        self._try(choices.forbidden(self.workspace.problem, self.attribute))

    @flow
    async def action_forbid_sensor(self) -> None:
        options = {sensor: ", ".join(sensor.attributes) for sensor in self.known.sensors}
        if not options:
            raise InputError("no sensor is known for these attributes")
        own = [sensor for sensor in options if self.listing.item in sensor.attributes]
        # Nearly every feature of a recording rests on the channel that tells the phases, too.
        nearest = min(own, key=lambda sensor: len(sensor.attributes), default=None)
        choice = Choice("Forbid a sensor, or allow it again", options, nearest, lambda sensor: sensor.name)
        self._forbid_sensor(await ask(choice))

    def _forbid_sensor(self, sensor: Sensor) -> None:
        self._try(choices.forbidden(self.workspace.problem, *sensor.attributes))

    def action_prefer(self, preference: Preference) -> None:
        self._try(choices.preferring(self.workspace.problem, {self.attribute: preference}))

    def action_take_directions(self, listed: bool) -> None:
        """That of the attribute under the cursor, or of all those listed of which the expert has said nothing."""
        attributes, directions = self.workspace.problem.vocabulary.attributes, self.known.directions
        unknown = [name for name in self.listing.items if attributes[name].preference == "unknown"]
        names = unknown if listed else [self.attribute]
        if not directions:
            raise InputError("the directions are not worked out yet")
        if suggested := {name: directions[name].preference for name in names if directions[name].is_clear}:
            self._try(choices.preferring(self.workspace.problem, suggested))
            self.announce(f"Took {count(len(suggested), 'direction')}. Check that against the physics.")
        else:
            self.announce("The data suggests no further direction.")

    @flow
    async def action_method(self) -> None:
        """A plain page needs classes from worst to best."""
        problem = self.workspace.problem
        options = {name: _METHODS[name] for name in _METHODS if problem.decision.ordered or name != "plain"}
        method = await ask(Choice("Which kind of rules?", options, problem.decision.method))
        self._try(problem.changed(method=method))

    def action_undo(self, redo: bool = False) -> None:
        """Undo goes past an adoption too. It fails, and nothing changes, if Setup has made the choices invalid."""
        history = self._histories[self.workspace.decision]
        wanted, searched = history.peek(redo=redo)
        problem = self.workspace.adopted[self.workspace.decision].changed(**wanted)
        history.step(self._step(), redo=redo)
        self._put(problem, searched)

    @flow
    async def action_revert(self) -> None:
        if self.workspace.decision not in self.workspace.tried:
            raise InputError("these are the adopted attributes")
        words = "The ticks, directions and method that you are trying give way to those of the study."
        await confirm("Go back to the adopted attributes?", words, "Go back")
        self._try(self.workspace.adopted[self.workspace.decision])

    @flow
    async def action_propose(self, auto: bool = False) -> None:
        search = partial(trials.propose, self.workspace.study, self.workspace.problem, auto=auto)
        proposed = await self._logged("proposing", search)
        self.subsets.list_trials("proposed", proposed)
        self.query_one(Panels).open("proposed", focus=self.has_focus_within)
        self.announce("Enter tries one, and compares it with all attributes.")

    @flow
    async def action_fewest(self) -> None:
        study = self.workspace.study
        work = partial(fewest_sensors, self.workspace.state.adopted, self.workspace.saved)
        found = await self.jobs.run("fewest", "Trying fewer sensors", work)
        document, blank = found.document(), Blank("How many to keep", str(len(found.recommended.sensors)))
        figures = DocumentPane([*document.blocks, Span(document.facts, "quiet")])
        chosen = await ask(Form(document.title, [blank], lambda typed: found.of_size(typed.strip()), figures))
        self.announce(await self.change("Keeping the sensors", lambda _: found.keep(study, chosen)))

    @flow
    async def action_adopt(self) -> None:
        if self.workspace.decision not in self.workspace.tried:
            raise InputError("these attributes are adopted already")
        await self.change("Adopting the attributes", self.workspace.adopting([self.workspace.decision]))
        self.announce("Adopted. The rules follow at the next learning.")
