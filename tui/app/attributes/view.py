"""Attributes: the selection loop."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.workflows.select import adoption, choices
from knowledge.workflows.select.trials import Trial, first_look, run_trial
from knowledge.workflows.types import Preference, Problem
from tui.app.attributes.by_class import ByClass
from tui.app.attributes.figures import TrialFigures
from tui.app.attributes.listing import AttributeList
from tui.app.attributes.subsets import Subsets
from tui.app.parts.listing import Listing
from tui.app.view import NO_DECISION, ChangeOrdered, View, WorkEdited


class AttributesView(View):
    HELP = """
    ## Attributes
    Choose what the rules of one decision may use. Fewer attributes mean fewer sensors, and often better rules.
    Every change is tried at once, but the study changes only when you **adopt** it or **learn**.

    - **Quality** is the share of cycles that are in no conflict: the *quality of approximation*.
    - **Right** is measured on cycles that the rules did not learn from: *cross-validation*. Trust this one.
    - A **missed alarm** is a check or stop cycle that was called ok.
    - **Compact** rules are a short weighted list. **Classic** rules are those of *VC-DomLEM*.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", "Tick", tooltip="Use this attribute, or stop using it"),
        Binding("a", "adopt", "Adopt", tooltip="Adopt what is ticked, for the next learning"),
        Binding("g", "propose", "Propose", tooltip="Propose the next subsets to consider"),
        Binding("plus", "prefer('gain')", "More", tooltip="More of it is better (gain)"),
        Binding("minus", "prefer('cost')", "Less", tooltip="Less of it is better (cost)"),
        Binding("p", "pin", "Pin", tooltip="Pin this attribute, so that every subset has it"),
        Binding("x", "forbid", "Forbid", tooltip="Forbid this attribute, so that no subset has it"),
        Binding("0", "prefer('unknown')", "Unknown", tooltip="Its direction is unknown"),
        Binding(
            "s",
            "take_suggestion",
            "Suggested",
            show=False,
            tooltip="Take the direction that the data suggests",
        ),
        Binding("t", "tick_all", "All", show=False, tooltip="Tick all attributes, or none"),
        Binding("u", "search", "Unattended", tooltip="Search for the best subset, unattended"),
        Binding("m", "method", "Method", tooltip="Switch between compact and classic rules"),
        Binding("r", "revert", "Revert", tooltip="Go back to the adopted attributes"),
        Binding("v", "turn_panel", "Panel", show=False, tooltip="Show the next of the lower panels"),
    ]

    def panes(self) -> ComposeResult:
        yield TrialFigures()
        with Horizontal():
            yield AttributeList(self.jobs)
            yield ByClass()
        yield Subsets(self.workspace, self.jobs)

    def draw(self) -> None:
        if not self.workspace.decision:
            self.show_empty(*NO_DECISION)
            return
        self.show_content()
        self.query_one(AttributeList).suggest(self.workspace.today.problems[self.workspace.decision])
        self.query_one(Subsets).follow_decision()
        self._assess(new_reducts=True)

    def _try(self, problem: Problem, origin: str = "chosen") -> None:
        self.workspace.try_out(problem)
        self.post_message(WorkEdited())
        # Trying one of the listed subsets leaves the list standing, so that the next can be tried.
        self._assess(origin, new_reducts=origin == "chosen")

    def _assess(self, origin: str = "chosen", *, new_reducts: bool) -> None:
        """Quality and rules come first, then the held-out figures, then the reducts."""
        problem, figures, subsets = (
            self.workspace.problem,
            self.query_one(TrialFigures),
            self.query_one(Subsets),
        )
        self.query_one(AttributeList).list_attributes(problem)
        figures.begin(problem)
        if new_reducts:
            subsets.forget_reducts()

        def looked(first: tuple[float, int]) -> None:
            figures.show_first(*first)
            self.jobs.start(self, "Cross-validating", validate, validated, failed)

        def validate(progress: Progress) -> Trial:
            return run_trial(problem, origin, progress=progress)

        def validated(trial: Trial) -> None:
            figures.show_trial(trial)
            subsets.log_trials(trial)
            subsets.find_reducts(problem)

        def failed(error: BaseException) -> None:
            figures.show_failure(error)
            subsets.give_up_reducts()

        self.jobs.start(self, "Learning rules to try", partial(first_look, problem), looked, failed)

    @on(Listing.Moved, "AttributeList")
    def _plot(self, event: Listing.Moved) -> None:
        listing = self.query_one(AttributeList)
        if self.workspace.decision and event.item in self.workspace.problem.vocabulary.attributes:
            self.query_one(ByClass).show(
                self.jobs, self.workspace.problem, event.item, listing.directions.get(event.item)
            )

    def on_subsets_chosen(self, event: Subsets.Chosen) -> None:
        self._try(event.problem, event.origin)

    def on_subsets_reducts_found(self, event: Subsets.ReductsFound) -> None:
        self.query_one(AttributeList).show_reducts(event.reducts)

    def _change(self, move: Callable[[Problem, str], Problem]) -> None:
        self._try(move(self.workspace.problem, self.query_one(AttributeList).item))

    @on(Listing.Chosen, "AttributeList")
    def action_tick(self) -> None:
        self._change(choices.ticked)

    def action_pin(self) -> None:
        self._change(choices.pinned)

    def action_forbid(self) -> None:
        self._change(choices.forbidden)

    def action_prefer(self, preference: Preference) -> None:
        self._change(partial(choices.preferring, preference=preference))

    def action_take_suggestion(self) -> None:
        listing = self.query_one(AttributeList)
        direction = listing.directions.get(listing.item)
        if direction is None:
            self.announce("The directions are not worked out yet.")
        elif direction.preference in ("gain", "cost"):
            self.action_prefer(direction.preference)
        else:
            self.announce("The data suggests no direction for this attribute.")

    def action_tick_all(self) -> None:
        self._try(choices.all_or_none(self.workspace.problem))

    def action_method(self) -> None:
        self._try(choices.other_method(self.workspace.problem))

    def action_revert(self) -> None:
        self._try(self.workspace.today.problems[self.workspace.decision])

    def action_propose(self) -> None:
        self.query_one(Subsets).propose()

    def action_search(self) -> None:
        self.query_one(Subsets).search()

    def action_adopt(self) -> None:
        study, problem = self.workspace.study, self.workspace.tried.get(self.workspace.decision)
        if problem is None:
            raise InputError("these attributes are adopted already")
        base = self.workspace.today.problems[problem.name]

        def work(_: Progress) -> str:
            adoption.keep(study, problem, base)
            return "Adopted. The rules follow at the next learning."

        self.post_message(ChangeOrdered("Adopting the attributes", work))
