"""The list of a decision's rules."""

from knowledge.base.wording import count, exact, percent
from knowledge.views.rule_list import RuleRow, arranged
from tui.app.failures import on
from tui.app.looks import QUIET, Part, marked, text
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import entitle

_ORDER_OF_COLUMN = ("id", "id", "conclusion", "cycles", "right", "weight")


def _premise(row: RuleRow) -> Part:
    signs = [*row.entry.flags, "✎"] if row.entry.note else row.entry.flags
    flags = "".join(f"{sign} " for sign in signs)
    return text((flags, "italic magenta"), (row.premise, f"strike {QUIET}" if row.entry.disabled else ""))


def _weight(row: RuleRow) -> str:
    rule = row.entry.rule
    return "hard" if rule.written else "" if rule.weight is None else exact(rule.weight)


_COLUMNS = [
    Column("rule", lambda row: (row.entry.id, "bold")),
    Column("if", _premise, stretch=True, least=24),
    Column("then", lambda row: marked(row.conclusion, row.mark) if row.mark else f"  {row.conclusion}"),
    Column("cycles", lambda row: f"{row.statistics.support:,}", right=True),
    Column("right", lambda row: percent(row.statistics.confidence if row.statistics.covered else None), True),
]
_WEIGHT = Column("weight", _weight, right=True)


class RuleList(Listing):
    """The rules, filtered and sorted."""

    def __init__(self) -> None:
        super().__init__(fixed=2, classes="pane")
        self._all: list[RuleRow] = []
        self._decision, self._query, self._turned = "", "", False
        self._by: str | None = None

    def follow(self, decision: str) -> None:
        """Another decision has rules with the same ids, so the old list must not be acted on."""
        if decision != self._decision:
            self._decision, self._all = decision, []
            self.say("")

    def list_rules(self, rows: list[RuleRow], rule_id: str = "") -> None:
        """Show these rules, with the cursor on `rule_id`, or else on the rule where it was."""
        self._all, rule_id = rows, rule_id or (self.item.entry.id if self.item else "")
        shown = arranged(rows, self._query, self._by, self._turned)
        index = next((k for k, row in enumerate(shown) if row.entry.id == rule_id), None)
        nothing = "No rule passes this filter." if rows else "There is no rule. Press n to write one."
        is_weighted = any(row.entry.rule.weight is not None for row in rows)
        self.show([*_COLUMNS, _WEIGHT] if is_weighted else _COLUMNS, shown, index, nothing)
        part = f"{len(shown):,} of " if len(shown) < len(rows) else ""
        order = f", by {self._by}" if self._by else ""
        entitle(self, f"{part}{count(len(rows), 'rule')} for {self._decision}{order}")

    def narrow(self, query: str) -> None:
        """Show only the rules that have all these words."""
        self._query = query
        self.list_rules(self._all)

    def sort_by(self, order: str) -> None:
        """Sort the rules. The same order again turns it round."""
        self._by, self._turned = order, order == self._by and not self._turned
        self.list_rules(self._all)

    def go_to_rule(self, rule_id: str) -> None:
        """Put the cursor and the focus on a rule."""
        self.list_rules(self._all, rule_id)
        self.focus()

    @on(Listing.HeadingClicked)
    def _heading_clicked(self, event: Listing.HeadingClicked) -> None:
        self.sort_by(_ORDER_OF_COLUMN[event.item])
