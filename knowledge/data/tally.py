"""The one count of verdicts: how many cycles got each, against the verdict that they deserved."""

import numpy as np

from knowledge.base.verdict import OK, STOP, VERDICTS
from knowledge.data.cases import Cases
from knowledge.settings.schema import Settings

UNKNOWN = -1
"""The level that a cycle deserves when nothing was measured on it."""


def deserved_levels(settings: Settings, cases: Cases, strictly: bool = False) -> dict[str, np.ndarray]:
    """By decision and target: the level of the verdict that each cycle deserves, or UNKNOWN.

    `strictly` counts a decision that only warns as one that stops.
    """
    deserved = {}
    for name, decision in settings.decisions.items():
        levels = [each.level for each in (decision.strict_verdicts if strictly else decision.verdicts)]
        deserved[name] = np.array([*levels, UNKNOWN])[cases.ranks(settings, name)]
    for name in settings.targets:
        measured, (low, high) = cases.column(name), cases.tolerance(settings, name)
        is_outside = (measured < low) | (measured > high)
        deserved[name] = np.select([np.isnan(measured), is_outside], [UNKNOWN, STOP], OK)
    return deserved


class Tally:
    """Verdicts counted. A *bad* cycle deserves `stop`, and a *good* one `ok`. Tallies can be added.

    >>> tally = Tally.of(given=np.array([OK, OK, STOP, STOP]), deserved=np.array([OK, STOP, OK, UNKNOWN]))
    >>> tally.ok, tally.bad_ok, tally.bad, tally.good_not_ok, tally.good
    (2, 1, 1, 1, 2)
    """

    def __init__(self, table: np.ndarray) -> None:
        self.table = table
        """Deserved (ok, check, stop, unknown) × given (ok, check, stop, error), indexed by their levels."""
        self.confusion = table[:UNKNOWN]
        """The same, of the measured cycles alone."""
        self.given: dict[str, int] = dict(zip(map(str, VERDICTS), table.sum(axis=0).tolist(), strict=True))
        """How many cycles got each verdict, by its name."""
        self.ok, self.check, self.stop, self.error = self.given.values()
        self.cycles, self.bad, self.good = int(table.sum()), int(table[STOP].sum()), int(table[OK].sum())
        self.bad_ok = int(table[STOP, OK])
        """The escapes: bad cycles that got `ok`."""
        self.good_not_ok = self.good - int(table[OK, OK])
        """The price: good cycles that got another verdict."""
        self.check_share = self.check / max(self.cycles, 1)

    @classmethod
    def of(cls, given: np.ndarray, deserved: np.ndarray | None = None) -> "Tally":
        """From the levels of the verdicts that some cycles got and, if known, those that they deserved."""
        table = np.zeros((STOP + 2, len(VERDICTS)), int)
        deserved = np.full(len(given), UNKNOWN) if deserved is None else deserved
        np.add.at(table, (deserved, np.asarray(given, int)), 1)
        return cls(table)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.table + other.table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tally) and np.array_equal(self.table, other.table)

    def as_dict(self) -> dict[str, float]:
        """For `--json`."""
        return {
            "bad_cycles": self.bad,
            "bad_passed_as_ok": self.bad_ok,
            "good_cycles": self.good,
            "good_passed_as_ok": self.good - self.good_not_ok,
            "check_share": self.check_share,
        }
