"""The panes of the Attributes view, which draw what the view has worked out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import TabPane

from features.tables import fold
from knowledge.base.wording import count, percent, some
from knowledge.learning.problem import Problem
from knowledge.reports.distributions import Distribution
from knowledge.workflows.select.choices import Direction
from knowledge.workflows.select.sensors import Sensor
from knowledge.workflows.select.trials import TRIAL_HEADINGS, ReductOffer, Trial
from tui.app.looks import KEY, QUIET, Part, both_names, dotted, labels, text
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note, Panels, entitle
from tui.app.parts.spread import SpreadPlot

_SIGNS = {"gain": "↑ more", "cost": "↓ less", "unknown": "–", "nominal": "no order"}


@dataclass
class Known:
    """What is known so far about the attributes on show. It comes in piece by piece."""

    problem: Problem
    sensors: list[Sensor] = field(default_factory=list)
    directions: dict[str, Direction] = field(default_factory=dict)
    offer: ReductOffer | None = None
    trial: Trial | None = None
    everything: Trial | None = None
    """The trial of all attributes."""
    failure: str = ""


class TrialPane(Note):
    """What is tried, how it does, and what the user should know besides."""

    DEFAULT_CSS = "TrialPane { padding: 0 1; min-height: 3; text-wrap: nowrap; text-overflow: ellipsis; }"

    def show_figures(self, known: Known) -> None:
        """The quality is left out while attributes lack a direction, since it means nothing then."""
        problem, trial, offer, used = known.problem, known.trial, known.offer, set(known.problem.attributes)
        needed = sum(not used.isdisjoint(sensor.attributes) for sensor in known.sensors)
        subject = dotted(
            (problem.name, "bold"),
            f"{len(used)} of {count(len(problem.vocabulary.attributes), 'attribute')}",
            f"{needed} of {count(len(known.sensors), 'sensor')}" if known.sensors else "",
            count(trial.rules, f"{trial.method} rule") if trial else "",
            f"quality {trial.quality:.2f}" if trial and offer and used.isdisjoint(offer.left_out) else "",
            (trial.scheme if trial else "", QUIET),
        )
        result: Part = (known.failure, "yellow") if known.failure else ("testing…", QUIET)
        if trial:
            missed = 0 if trial.is_flattered else trial.missed_alarms
            result = dotted(
                (trial.compared_with(known.everything or trial), "bold"),
                (f"{count(missed, 'fault')} called ok" if missed else "", "red"),
            )
        remark = text()
        if offer and offer.left_out and not offer.found:
            keys = ("+ -", KEY), " give one, ", ("S", KEY), " takes all that the data suggests."
            remark = text("Begin with directions: ", *keys)
        elif spare := [sensor.name for sensor in known.sensors if sensor.is_spare(used)]:
            remark = text("With these you can unplug: ", (some(spare), "green"))
        self.say(subject, result, remark)


class AttributeList(Listing):
    """Each attribute with its use, its direction, and what the data and the reducts say of it."""

    HELP = """
    ## The list of attributes
    `[x]` is in use. `pin` is kept in every subset that is proposed, and `ban` is in none.

    **Better** is the attribute's direction (its *preference*): with more force the burn is never milder, so less
    is better (*cost*); the opposite is *gain*. Rules then never go against it. Where it is *unknown*, rules may
    bound the attribute from both sides. **Data** is the direction that the cycles suggest.

    **Reducts** is the share of the smallest sets that have it. A **core** attribute is in them all.

    `*` and `S` act on all the attributes that are listed, so filter the list to act on some.
    """

    def list_attributes(self, known: Known, word: str) -> None:
        """Show the attributes that have a word in their name."""
        used, decision = set(known.problem.attributes), known.problem.decision
        attributes, reducts = known.problem.vocabulary.attributes, known.offer and known.offer.found

        plain = labels(known.problem.settings)
        shown = {name: f"{plain[name]} ({name})" if name in plain else name for name in attributes}

        def state(name: str) -> Part:
            if name in decision.pinned:
                return "pin", KEY
            if name in decision.forbidden:
                return "ban", "red"
            return ("[x]", "blue") if name in used else ("[ ]", QUIET)

        def suggested(name: str) -> Part:
            direction = known.directions.get(name)
            return _SIGNS[direction.preference] if direction and direction.is_clear else "", QUIET

        def in_reducts(name: str) -> Part:
            if not reducts or name not in reducts.counts or not reducts.reducts:
                return ""
            share = reducts.counts[name] / len(reducts.reducts)
            return ("core", "bold") if name in reducts.core else (percent(share), QUIET)

        columns = [
            ListColumn("use", state),
            ListColumn("attribute", lambda n: (shown[n], "" if n in used else QUIET), stretch=True, least=16),
            ListColumn("better", lambda name: _SIGNS[attributes[name].preference]),
            ListColumn("data", suggested),
            ListColumn("reducts", in_reducts, right=True),
        ]
        names = [name for name in attributes if fold(word) in fold(shown[name])]
        self.show(columns, names, nothing="No attribute is called that.")
        entitle(self, f"{count(len(names), 'attribute')} listed" if word else "Attributes")


class ByClass(Widget):
    """A histogram for each class, and the suggested direction with its evidence."""

    DEFAULT_CLASSES = "pane"

    def compose(self) -> ComposeResult:
        yield SpreadPlot()
        yield Note()

    def show(self, known: Known, attribute: str, spread: Distribution) -> None:
        """Plot an attribute."""
        name = both_names(known.problem.settings, attribute)
        entitle(self, f"{name}{spread.unit and f' [{spread.unit}]'} by {known.problem.name}")
        self.query_one(SpreadPlot).styles.min_height = len(spread.by_class) + 2
        self.query_one(SpreadPlot).show(spread)
        direction, advice = known.directions.get(attribute), text("The data suggests no direction.")
        if direction and direction.is_clear:
            better = "more is better" if direction.preference == "gain" else "less is better"
            is_taken = known.problem.vocabulary.describe(attribute).preference == direction.preference
            advice = text("Suggested: ", (better, "bold"), "" if is_taken else text(" (", ("=", KEY), ")"))
        self.query_one(Note).say(*(advice, (direction.evidence, QUIET)) if direction else ())


class Subsets(Widget):
    """The lower panels."""

    HELP = """
    ## Subsets to try
    Enter tries the subset under the cursor, and `ctrl+s` then adopts it.

    - A **reduct** is a smallest set of the ticked attributes that tells the classes apart as well as they all do.
      The **core** is what every reduct has. A reduct need not hold on other cycles, so try it.
    - **Proposed** subsets are reducts, their supersets and the attributes that the rules lean on most. Each is
      tested on cycles that had no say in finding it.
    - **Trials** are all that has been tried for this decision, the newest first.
    - **Sensors** says which can be unplugged. Enter forbids all attributes of one, or allows them again.
    """

    def compose(self) -> ComposeResult:
        with Panels():
            yield TabPane("Reducts", Note(), Listing(), id="reducts")
            yield TabPane("Proposed", Listing(fixed=2), id="proposed")
            yield TabPane("Trials", Listing(fixed=2), id="trials")
            yield TabPane("Sensors", Listing(), id="sensors")

    def listing(self, panel: str) -> Listing:
        """The table of one panel."""
        return self.query_one(f"#{panel} Listing", Listing)

    def list_reducts(self, offer: ReductOffer | None, words: str = "Searching…") -> None:
        """Show some reducts; without an `offer`, the words."""
        if offer and offer.found:
            listed = count(len(offer.found.reducts), "smallest set")
            words = listed if offer.found.complete else f"at least {listed}"
            words += f" · core: {some(offer.found.core, 2) or 'none'}"
            words += f" · {len(offer.left_out):,} without a direction left out" if offer.left_out else ""
        elif offer:
            words = (
                "Give the attributes their directions first. Without one, any noisy column tells all cycles "
                "apart, and would pass for a smallest set."
            )
        self.query_one("#reducts Note", Note).say((words, QUIET))
        column = ListColumn("attributes", lambda names: f"{len(names)}: {', '.join(names)}", stretch=True)
        self.listing("reducts").show([column], offer.promising if offer else (), 0)

    def list_trials(self, panel: str, trials: Sequence[Trial]) -> None:
        """Show the proposed trials, or the log."""

        def column(heading: str) -> ListColumn:
            at, wide = TRIAL_HEADINGS.index(heading), heading == "attributes"
            return ListColumn(heading, lambda trial: trial.cells[at], right=not wide, stretch=wide, least=30)

        # In a narrow window, those that come last are out of sight.
        columns = [*map(column, (*TRIAL_HEADINGS[:3], "sensors", "attributes", "rules", "quality"))]
        columns.append(ListColumn("tested", lambda trial: (f"{trial.method}, {trial.scheme}", QUIET)))
        self.listing(panel).show(columns, trials, 0, "Nothing has been tried yet.")

    def list_sensors(self, known: Known) -> None:
        """Show what each sensor is needed for."""
        used, bans = set(known.problem.attributes), set(known.problem.decision.forbidden)

        def in_use(sensor: Sensor) -> Part:
            if bans.issuperset(sensor.attributes):
                return "forbidden", "red"
            return f"{len(used.intersection(sensor.attributes))} of {len(sensor.attributes)}"

        def need(sensor: Sensor) -> Part:
            own = [] if used.isdisjoint(sensor.attributes) else [known.problem.name]
            return ", ".join([*own, *sensor.other_users]) or ("nothing: it can be unplugged", "green")

        columns = [
            ListColumn("sensor", lambda sensor: sensor.name),
            ListColumn("attributes in use", in_use),
            ListColumn("needed by", need, stretch=True),
        ]
        self.listing("sensors").show(columns, known.sensors, nothing="All attributes are machine settings.")
