"""The sections of `study.toml`, each checked by itself."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, model_validator

from drsa_expert.attributes import Preference
from features.lives.history import LONGEST_WINDOW
from features.recordings.recipe import remarked
from features.tables import ReadOptions, did_you_mean, fold
from knowledge.base import limits
from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS, Verdict
from knowledge.base.wording import exact

Role = Literal["setting", "feature", "measured", "ignored"]
Method = Literal["compact", "plain", "classic"]
UNCLASSIFIED = "unclassified"
NORMAL_PAGE = "cycle"
"""The name of the page of what is normal. It is a column of a diagnosis, so no decision can have it."""
Share = Annotated[float, Field(gt=0, lt=1)]
_Chance = Annotated[float, Field(gt=0, le=1)]
_SHORT_LIFE = 30
_PASSWORD = re.compile(r"://[^/@]*:.*@|(password|passwd|pwd)(=|%3D)", re.IGNORECASE)


class Section(BaseModel):
    """A table of study.toml. It has no other keys than its fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def require_among(names: Iterable[str], known: Iterable[str], key: str, what: str) -> None:
    """Refuse a name under the setting `key` that is not among the known ones."""
    known = list(known)
    for name in names:
        if name not in known:
            raise ValueError(f"`{key}` names `{name}`, which is not {what}{did_you_mean(name, known)}")


def require_distinct(names: Iterable[str], what: str) -> None:
    """Refuse an empty name, and two that differ only in case or spacing."""
    seen = set()
    for name in names:
        if not name.strip():
            raise ValueError(f"one of {what} is empty; give it a name")
        if fold(name) in seen:
            raise ValueError(f"`{name}` stands twice among {what}; give one of them another name")
        seen.add(fold(name))


class Data(ReadOptions, Section):
    """`[data]`: the files, how to read them, and the columns that tell cycles apart and relate them."""

    files: tuple[str, ...] = remarked((), "relative to this folder, or absolute")
    id: str | None = remarked(None, "names each cycle")
    group: tuple[str, ...] = remarked((), "cycles that share these are held out together")
    group_runs: bool = remarked(False, "a group is a run of consecutive equal values")
    all_good: bool = remarked(False, "the cycles of these files count as good until a label says otherwise")
    time: str | None = remarked(None, "evaluation and calibration go forward in this")
    life: str | None = remarked(None, "names the wheel life or tool; it is also the group")
    counter: str | None = remarked(None, "counts the cycles since dressing; a life begins where it restarts")
    per: tuple[str, ...] = remarked((), "each cycle is set against the recent ones that share these")
    machine: str | None = remarked(None, "the one of `per` that names the machine; each has its own lives")
    tolerances: str | None = remarked(None, "a table of the limits for each part number")

    @property
    def bookkeeping(self) -> tuple[str, ...]:
        """The columns that say when and where a cycle ran, and with which others it belongs."""
        names = (*self.group, self.life, self.counter, self.time, *self.per)
        return tuple(dict.fromkeys(name for name in names if name))

    @property
    def life_names(self) -> tuple[str, ...]:
        """The columns that name a life: two machines may each have a wheel of the same name."""
        wheel = None if self.life == self.counter else self.life
        return tuple(name for name in (self.machine, wheel) if name and self.life)

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        require_distinct(self.per, "the columns in `per`")
        require_among(filter(None, [self.machine]), self.per, "machine", "one of the columns in `per`")
        if self.tolerances and not self.per:
            raise ValueError("`tolerances` needs `per`, the column that has the part number")
        if self.counter and not self.life:
            raise ValueError("`counter` needs `life`. If no column names the wheel, give the counter there")
        return self

    @property
    def options(self) -> ReadOptions:
        """How to read the learning files."""
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    @property
    def options_for_new_files(self) -> ReadOptions:
        """The plant's ways of writing carry over to new files; the layout of one sheet does not."""
        header_row = 0 if self.header_row == 0 else None
        return self.options.model_copy(update={"worksheet": None, "header_row": header_row})


class Column(Section):
    """One entry of `[columns]`."""

    role: Role = "feature"
    type: Literal["number", "text"] = "number"
    unit: str = ""
    order: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    formula: str = ""
    """Set for a quantity that is worked out from other inputs, and not read."""
    confirmed: bool = False
    """The user says that this input is known when a cycle is judged, however well it tells the classes."""
    label: str = ""
    """A plain name for the operator, such as "grinding force"."""
    sensor: str = ""
    """The sensor that this input is read from. Unless it is given, `PS1_mean` and `PS1_std` belong to `PS1`."""

    @property
    def is_text(self) -> bool:
        """Whether its values are categories or ordered levels."""
        return self.type == "text" or bool(self.order or self.categories)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_distinct(self.order or self.categories, "its values")
        return self


class Decision(Section):
    """`[decisions.NAME]`: classes to learn rules for, and the verdict that each leads to."""

    column: str
    classes: tuple[str, ...] = Field(description="worst to best, where they have an order")
    ordered: bool = remarked(True, "if false, no class is worse than another")
    limits: tuple[float, ...] = remarked((), "between the classes; a value on a limit has the better class")
    worse: Literal["above", "below"] = remarked("above", "the side of a limit on which the worse class lies")
    stop: tuple[str, ...] | None = remarked(None, "classes that stop the machine")
    check: tuple[str, ...] | None = remarked(None, "classes that call for a look; better ones are ok")
    ok: tuple[str, ...] = remarked((), "ok, though worse than a marked class")
    warning_only: bool = remarked(False, "a stop class gives check")
    declared_as_cost: bool = False
    """The source table lists the classes best first. Exports to other tools then do so too."""
    attributes: tuple[str, ...] | None = None
    pinned: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    preferences: dict[str, Preference] = {}
    method: Method = "compact"
    max_rules: Annotated[int, Field(ge=1)] | None = None
    miss_costs: dict[str, Annotated[float, Field(gt=0, le=1000)]] = {}
    consistency: Annotated[float, Field(ge=0, lt=1)] = 0.0
    possible: bool = False
    derive: bool = True
    escape_rate: Share | None = None
    nested_accuracy: Annotated[float, Field(ge=0, le=1)] | None = None
    """Set where a search chose the attributes: the accuracy of that search on cycles that it never saw."""

    @property
    def strict_verdicts(self) -> tuple[Verdict, ...]:
        """The verdict of each class, were the decision not warning-only.

        A class is at least as serious as a better one, unless it is listed as `ok`.
        """
        stop = self.classes[: int(self.ordered)] if self.stop is None else self.stop
        check = self.check
        if check is None:
            above = max((self.classes.index(name) for name in stop), default=0) + 1
            check = self.classes[: min(above + 1, len(self.classes) - 1)] if self.ordered else ()
        listed = dict.fromkeys(check, CHECK) | dict.fromkeys(stop, STOP) | dict.fromkeys(self.ok, OK)
        levels = [listed.get(name, OK) for name in self.classes]
        if self.ordered:
            levels = [OK if name in self.ok else max(levels[rank:]) for rank, name in enumerate(self.classes)]
        return tuple(VERDICTS[level] for level in levels)

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """The verdict that each class leads to."""
        if not self.warning_only:
            return self.strict_verdicts
        return tuple(Verdict.CHECK if mark == Verdict.STOP else mark for mark in self.strict_verdicts)

    @property
    def shown_verdicts(self) -> tuple[str, ...]:
        """The verdict to show beside each class; none for a decision that only informs."""
        return ("",) * len(self.classes) if self.only_informs else self.verdicts

    @property
    def only_informs(self) -> bool:
        """Whether the decision has no part in the verdict."""
        return not self.ordered and set(self.verdicts) == {"ok"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 2 <= len(self.classes) <= limits.CLASSES:
            raise ValueError(
                f"a decision needs at least two classes, listed worst to best, and the limit is {limits.CLASSES}. "
                "Cut a column that has more into a few classes, with `limits`"
            )
        require_distinct(self.classes, "the classes")
        if UNCLASSIFIED in self.classes:
            raise ValueError(f"`{UNCLASSIFIED}` is the word for no class; rename it, or empty its cells")
        for key in ("stop", "check", "ok", "miss_costs"):
            require_among(getattr(self, key) or (), self.classes, key, "one of the classes")
        if both := set(self.ok) & {*(self.stop or ()), *(self.check or ())}:
            raise ValueError(f"`{min(both)}` is listed as ok and as not; take it out of one list")
        if self.limits and not len(set(self.limits)) == len(self.limits) == len(self.classes) - 1:
            raise ValueError(f"{len(self.classes)} classes need {len(self.classes) - 1} different `limits`")
        if self.method == "plain" and not self.ordered:
            raise ValueError('a plain page needs classes from worst to best; use method = "compact"')
        if both := set(self.pinned) & set(self.forbidden):
            raise ValueError(f"`{min(both)}` is both pinned and forbidden; take it out of one list")
        return self


class Tolerance(Section):
    """The limits of a good part. Either may be left out."""

    low: float | None = remarked(None, "tolerance: a prediction below this stops the machine")
    high: float | None = remarked(None, "tolerance: a prediction above this stops the machine")

    @property
    def tolerance(self) -> tuple[float, float]:
        """Both limits, with infinity for one that is left out."""
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @property
    def band(self) -> str:
        """The tolerance in words; empty where there is none."""
        if self.low is None:
            return "" if self.high is None else f"up to {exact(self.high)}"
        return f"from {exact(self.low)}" if self.high is None else f"{exact(self.low)} to {exact(self.high)}"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tolerance[0] >= self.tolerance[1]:
            raise ValueError("the tolerance's low limit must be below its high limit")
        return self


class Target(Tolerance):
    """`[targets.COLUMN]`: a quantity to predict. `low` and `high` hold where `tolerances` has no entry."""

    attributes: tuple[str, ...] | None = None
    escape_rate: Share | None = None
    by: str | None = None
    """The input, such as the product, whose values have the `tolerances`."""
    tolerances: dict[str, Tolerance] = {}
    drawn_by: tuple[str, ...] = ()
    drawings: dict[str, Tolerance] = {}
    """Both are read from the file `data.tolerances`: its columns among `per`, and the limits by their values."""

    @property
    def has_tolerance(self) -> bool:
        """Whether any part can be out of tolerance."""
        return bool(self.band or self.tolerances or self.drawn_by)

    @model_validator(mode="after")
    def _check_by(self) -> Self:
        if bool(self.by) != bool(self.tolerances):
            raise ValueError("`by` names a column, and `tolerances` has limits for its values; give both")
        require_distinct(self.tolerances, "the values in `tolerances`")
        return self


class VerdictSettings(Section):
    """`[verdict]`: how careful an `ok` is."""

    escape_rate: Share = remarked(0.05, "at most this share of bad cycles gets ok; less means more checks")
    false_alarm_rate: Share = remarked(0.02, "about this share of the good cycles is taken for unusual")
    chance: _Chance = remarked(0.2, "never ok from this chance of a stop class, or of being out of tolerance")
    range_margin: NonNegativeFloat = remarked(1.0, "a value may lie so many widths outside the learned range")
    interval: Share = remarked(0.9, "the level of the predicted intervals")


class LifeSettings(Section):
    """`[lives]`: how the lives that `data.life` names end, and how their cycles are followed."""

    run_to_end: bool = remarked(False, "a learning life ended at its last row, not at its first lasting stop")
    ended_early: tuple[str, ...] = remarked((), "learning lives that were taken out early, or still run")
    smoothing: Annotated[int, Field(ge=2, le=10_000)] = remarked(10, "the cycles that smoothing looks back")
    confirm: tuple[int, int] = remarked((2, 3), "wear stops at k of the last n cycles; until then, check")
    calm: NonNegativeInt = remarked(20, "after a sign of wear, so many cycles get check")
    notice: NonNegativeInt = remarked(20, "how many cycles ahead to say: dress within …")
    chosen: dict[str, tuple[str, ...]] = {}
    """Set by learning: for each decision and target, the life features and usual values that paid."""
    replaced: dict[str, tuple[str, ...]] = {}
    """Set by learning: the inputs that each does better to see only against their usual value."""

    @classmethod
    def for_length(cls, cycles: float, run_to_end: bool) -> "LifeSettings":
        """The settings that suit lives of about so many cycles. A short life has no time to wait."""
        is_short = cycles < _SHORT_LIFE
        return cls(
            run_to_end=run_to_end,
            smoothing=min(max(round(cycles / 20), 2), 50),
            confirm=(1, 1) if is_short else (2, 3),
            calm=0 if is_short else min(round(cycles / 10), 50),
            notice=max(round(cycles / 10), 2),
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= self.confirm[0] <= self.confirm[1] <= LONGEST_WINDOW:
            raise ValueError(f"`confirm` is [k, n], for k of the last n cycles; n is up to {LONGEST_WINDOW}")
        return self


class WindowSettings(Section):
    """`[window]`: what the user says about the machine settings, for the operating window."""

    varies: tuple[str, ...] = ()
    """Settings that nobody chooses: the window must hold for all their values."""
    fixed: dict[str, float | str] = {}
    maximise: str | None = None
    limit: Share = 0.05
    """The highest chance of a bad part that may be recommended."""


class Correction(Section):
    """`[[corrections]]`: a label put right without touching the data."""

    cycle: str
    decision: str
    label: str | None = None
    """None leaves the cycle out of the decision."""
    note: str = ""
    witness: dict[str, float] = {}
    """Where cycles are known by row number: some of the row's values, to notice when rows have moved."""


class MqttSettings(Section):
    """`[line.mqtt]`: files for `mqtts`, relative to the study."""

    ca: str | None = None
    """The authority that signed the broker's certificate, if the system does not know it."""
    certificate: str | None = None
    key: str | None = None
    """Our own certificate and its key, for a broker that asks for one."""


class OpcUaSettings(Section):
    """`[line.opcua]`: the PLC's nodes, each written as `ns=3;s=name` or `ns=3;i=17`."""

    counter: str | None = None
    """The PLC counts it up when a cycle's values are complete."""
    nodes: dict[str, str] = {}
    """By the study's column."""
    verdict: str | None = None
    answered: str | None = None
    heartbeat: str | None = None
    security: Literal["encrypt", "none"] = "encrypt"
    trust: str = ""
    """The SHA-256 fingerprint of the server's certificate."""
    keys: str = "~/.drsa-expert"
    """The folder of our own certificate and key. It is outside the study, which may be shared."""


class LineSettings(Section):
    """`[line]`: what a watch is connected to, unless it is told otherwise. It is no part of a version."""

    source: str | None = None
    table: str | None = None
    publish: tuple[str, ...] = ()
    mqtt: MqttSettings = MqttSettings()
    opcua: OpcUaSettings = OpcUaSettings()

    @model_validator(mode="after")
    def _refuse_passwords(self) -> Self:
        if any(map(_PASSWORD.search, (self.source or "", *self.publish))):
            raise ValueError(
                "a URL here must hold no password. Put it in the environment, as DRSA_MQTT_PASSWORD, "
                "DRSA_OPCUA_PASSWORD or DRSA_SQL_PASSWORD"
            )
        return self
