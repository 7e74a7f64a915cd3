"""Asking what a file leaves open."""

from dataclasses import replace

from knowledge.base.wording import printable
from knowledge.workflows.create.plan import Plan
from knowledge.workflows.reading import read_options
from tui.app.parts.dialogs import Blank, Form

_LABELS = {
    "worksheet": "Worksheet",
    "decimal": "Decimal mark: , or .",
    "header_row": "Row with the column names; 0 for none",
    "code_page": "Code page of text that is not Unicode",
}


def reading_form(plan: Plan, words: str) -> Form[Plan]:
    def read(*typed: str) -> Plan:
        given = {key: text.strip() or None for key, text in zip(_LABELS, typed, strict=True)}
        return replace(plan, options=read_options(None, **given))

    known = plan.options.model_dump(exclude_none=True)
    blanks = [Blank(label, str(known.get(key, "")), "as found") for key, label in _LABELS.items()]
    return Form(f"How to read {plan.data.name}", blanks, read, printable(words)).add_class("-dense")
