"""A rule file: a book as text that the expert can edit anywhere."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drsa_expert.core.rules import RuleStatistics, logic
from drsa_expert.core.weights import HOW_TO_SCORE
from features.tables import decode, fold
from knowledge.base import limits
from knowledge.base.errors import InputError, RuleError
from knowledge.base.files import FORMAT, require_format, safe_name
from knowledge.base.wording import exact
from knowledge.language.book import Entry, RuleBook, tidy_note
from knowledge.language.parsing import Reader
from knowledge.language.printing import entry_text, statistics_text
from knowledge.language.tokens import quoted, spelled, tokenize
from knowledge.language.vocabulary import Vocabulary

_HEADINGS = ("FORMAT", "DECISION", "VERSION", "START", "OTHERWISE")
_STATISTICS = re.compile(r"^[\d,]+ cycles?(, \d+ %[\s;,#]*|\s*([;#]\s*|$))")
_WORST_WINS = "The worst class that a fired rule names wins. The last line holds where none fires."
_CLASS_SCORE = "The class whose learning cycles best match those of the fired rules wins (the class score)."
_ALWAYS = (
    "A WRITTEN rule is a hard bound, applied last. A condition on a missing value does not hold.\n"
    "Beside each rule: the learning cycles that support it, and their share of those that it covers."
)


def rule_path(decision: str) -> str:
    """Where a decision's rule file stands inside the study."""
    return f"rules/{safe_name(decision)}.rules"


def read_rule_text(path: Path) -> str:
    if path.stat().st_size > limits.RULE_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.RULE_FILE_BYTES:,} bytes for rules")
    return decode(path)


def how_to_read(book: RuleBook, vocabulary: Vocabulary) -> list[str]:
    order = "Classes, worst to best" if vocabulary.ordered else "Classes, in no order"
    scoring = {"plain": _WORST_WINS, "classic": _CLASS_SCORE, "weighted": HOW_TO_SCORE[vocabulary.ordered]}[
        book.kind
    ]
    classes = ", ".join(map(quoted, vocabulary.classes))
    return [f"{order}: {classes}.", *scoring.splitlines(), *_ALWAYS.splitlines()]


def starting_values(book: RuleBook, vocabulary: Vocabulary) -> dict[str, float]:
    if book.intercepts is None:
        return {}
    return dict(zip(_started(vocabulary), book.intercepts, strict=True))


def _started(vocabulary: Vocabulary) -> tuple[str, ...]:
    return vocabulary.classes[int(vocabulary.ordered) :]


def format_book(
    book: RuleBook, vocabulary: Vocabulary, statistics: Sequence[RuleStatistics], remarks: Sequence[str] = ()
) -> str:
    """The text of a book. Lines that begin with #: are the program's; other comments are notes."""
    lines = [f"# {line}" for line in book.note.splitlines()]
    lines += [f"FORMAT {FORMAT}", f"DECISION {spelled(vocabulary.decision)}", f"VERSION {book.since}"]
    lines += [f"#: {line}" for line in (*how_to_read(book, vocabulary), *remarks)]
    lines += [f"START {quoted(name)} {exact(v)}" for name, v in starting_values(book, vocabulary).items()]
    lines.append("")
    width = max((len(entry.id) for entry in book.entries), default=0)
    for entry, record in zip(book.entries, statistics, strict=True):
        lines += [f"# {line}" for line in entry.note.splitlines()]
        lines.append(f"{entry.id:<{width}}  {entry_text(entry, vocabulary)}    # {statistics_text(record)}")
    if book.otherwise is not None:
        lines.append(
            f"OTHERWISE {spelled(vocabulary.decision)} is {quoted(vocabulary.classes[book.otherwise])}"
        )
    return "\n".join(lines) + "\n"


def parse_book(
    text: str, vocabulary: Vocabulary, source: str = "rules", saved: RuleBook | None = None
) -> RuleBook:
    """The rules as they stand in the text; a new rule has no id yet. `since` is 0 without a VERSION line.

    `saved` is the book that the text is an edit of.
    """
    if not text.strip():
        raise RuleError("the file is empty. Delete it to get the saved rules back", source=source)
    page = _Page(vocabulary, source)
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        try:
            page.read(line, number)
        except RuleError as error:
            raise RuleError(error.problem, error.column, number, source) from None
    if saved:
        page.refuse_copied_weights(saved)
    return page.book()


def page_of(text: str, vocabulary: Vocabulary) -> str:
    """Of a text with several decisions' rules, those of one, still on their own line numbers."""
    pages = re.split(r"(?<=\n\n)(?=(?:# .*\n)*FORMAT \d)", text.replace("\r\n", "\n"))
    heading = f"\nDECISION {spelled(vocabulary.decision)}\n"
    number = next((number for number, page in enumerate(pages) if heading in page), None)
    return text if number is None else "\n" * "".join(pages[:number]).count("\n") + pages[number]


class _Page:
    def __init__(self, vocabulary: Vocabulary, source: str) -> None:
        self.vocabulary, self.source = vocabulary, source
        self.entries: list[Entry] = []
        self.lines: dict[str, int] = {}
        self.weighted: list[tuple[Entry, int, int]] = []
        """The scored rules, each with the column and line of its WEIGHT."""
        self.starts: dict[str, float] = {}
        self.comments: list[str] = []
        self.note: list[str] = []
        self.since = 0
        self.otherwise: int | None = None

    def read(self, line: str, number: int) -> None:
        if line.lstrip().startswith("#:"):
            return
        tokens, comment = tokenize(line)
        reader = Reader(tokens, self.vocabulary)
        if reader.next.kind == "end":
            self.comments.append(comment)
        elif reader.next.kind == "word" and reader.next.text.upper() in _HEADINGS:
            self._heading(reader)
            self.note += [*self.comments, comment]
            self.comments = []
        else:
            entry = reader.entry(tidy_note("\n".join([*self.comments, _STATISTICS.sub("", comment)])))
            if entry.id and self.lines.setdefault(entry.id, number) != number:
                raise RuleError(f"{entry.id} is also on line {self.lines[entry.id]}; a new rule needs no id")
            if entry.rule.weight is not None and not entry.rule.written:
                column = next(token.column for token in reversed(tokens) if token.keyword == "WEIGHT")
                self.weighted.append((entry, column, number))
            self.entries.append(entry)
            self.comments = []

    def _heading(self, reader: Reader) -> None:
        heading = reader.take().text.upper()
        if heading == "FORMAT":
            require_format(int(reader.points()), FORMAT, self.source)
        elif heading == "VERSION":
            self.since = int(reader.points())
        elif heading == "OTHERWISE":
            reader.name("the decision's name")
            reader.expect("IS", "`is`")
            self.otherwise = reader.label(self.vocabulary.classes, "class")
            if not self.vocabulary.ordered:
                raise RuleError("OTHERWISE needs classes that are ordered from worst to best")
        elif heading == "DECISION":
            name = reader.name("the decision's name")
            if fold(name.text) != fold(self.vocabulary.decision):
                raise RuleError(f"these should be the rules of `{self.vocabulary.decision}`", name.column)
        else:
            classes = _started(self.vocabulary)
            name_of_class = classes[
                reader.label(classes, "class with a starting value called", reader.take())
            ]
            self.starts[name_of_class] = reader.points()
        if reader.next.kind != "end":
            raise reader.unexpected("the end of the line")

    def refuse_copied_weights(self, saved: RuleBook) -> None:
        """Who copies a line to write a rule takes its WEIGHT along, and would get a vote in place of a bound."""
        if not any(entry.id in self.lines for entry in saved.entries):
            return  # The whole page was typed anew.
        known = {logic(entry.rule) for entry in (*saved.entries, *saved.retired)}
        for entry, column, line in self.weighted:
            issued = entry.id and int(entry.id[1:]) < saved.next_id
            if not (issued or entry.edited or logic(entry.rule) in known):
                problem = (
                    "a new rule with a WEIGHT can be outvoted. Remove the WEIGHT to make it a hard bound, "
                    "or add EDITED to have it scored with the learned rules"
                )
                raise RuleError(problem, column, line, self.source)

    def book(self) -> RuleBook:
        book = RuleBook(
            tuple(self.entries), note=tidy_note("\n".join(self.note + self.comments)), since=self.since
        )
        if not self.starts and not self.weighted:
            return replace(book, otherwise=self.otherwise)
        if self.otherwise is not None:
            raise RuleError("a page with OTHERWISE has no WEIGHT and no START", source=self.source)
        for name in _started(self.vocabulary):
            if name not in self.starts:
                problem = f"rules with a WEIGHT need a line `START {quoted(name)} 0` with a starting value"
                raise RuleError(problem, line=self.weighted[0][2] if self.weighted else 1, source=self.source)
        return replace(book, intercepts=tuple(self.starts[name] for name in _started(self.vocabulary)))
