"""A study folder: its settings, its versions, and saving a new one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from knowledge.base.errors import ConflictError, InputError, RuleError
from knowledge.base.files import OWN_FOLDERS, digest, store, write_whole
from knowledge.base.wording import some
from knowledge.diagnosis.model import Model
from knowledge.diagnosis.page_text import rule_file_text
from knowledge.language.book import RuleBook
from knowledge.language.rulefile import parse_book, read_rule_text, rule_path
from knowledge.models.snapshot import Snapshot
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.study import transaction
from knowledge.study.history import History
from knowledge.study.version import Kind, Release, Version, current_author, now


class Study:
    """The way into a study folder. Opening one reads nothing but checks that it is there."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.history = History(self.folder)
        if not self.history.numbers():
            settings_file.read_text(self.folder)
        # A saved version never changes, so it is read once.
        self._cases = lru_cache(maxsize=2)(self.history.cases)
        self._version = lru_cache(maxsize=4)(self.history.version)
        self._snapshot = lru_cache(maxsize=4)(self._load)

    def settings(self) -> Settings:
        """What study.toml says now. A saved version has its own settings."""
        return settings_file.parse(
            settings_file.read_text(self.folder), self.folder / settings_file.SETTINGS_FILE
        )

    def edit_settings(self, change: Callable[[str], str]) -> Settings:
        """Pass the text of study.toml through `change`. An invalid result is refused, and not written."""
        path = self.folder / settings_file.SETTINGS_FILE
        with transaction.locked(self.folder):
            text = change(settings_file.read_text(self.folder))
            settings = settings_file.parse(text, path)
            write_whole(path, text.encode())
        return settings

    def set(self, table: tuple[str, ...], values: Mapping[str, Any]) -> Settings:
        """Set keys of one table of study.toml, such as ("decisions", "burn"); None removes a key."""
        return self.edit_settings(lambda text: settings_file.with_values(text, table, values))

    def require_free(self, output: Path, inputs: Iterable[Path] = ()) -> None:
        """Refuse an output that would replace one of `inputs`, the study's data, or a file of the study."""
        output, folder = output.resolve(), self.folder.resolve()
        version = self._latest_version()
        settings = version.settings if version else self.settings()
        own = [settings_file.SETTINGS_FILE, *OWN_FOLDERS]
        for path in (*inputs, *(folder / name for name in (*settings.sources, *own))):
            same = output.exists() and path.exists() and output.samefile(path)
            within = output.is_relative_to(path.resolve()) and (output.exists() or path.name in own)
            if same or within:
                raise InputError(
                    f"{output} is an input or a part of the study, and stays. Choose another name."
                )

    def changed_settings(self) -> list[str]:
        """How study.toml differs from what the latest version was learned with."""
        version = self._latest_version()
        if version is None:
            return []
        return settings_file.differences(settings_file.parse(version.settings_text), self.settings())

    def has_unreleased_changes(self) -> bool:
        """Whether anything was saved or typed since the released version. A half-typed file counts."""
        try:
            return self.released() != self.history.numbers()[-1] or bool(
                self._touched() or self.changed_settings()
            )
        except (InputError, OSError):
            return True

    def latest(self) -> Snapshot | None:
        """The newest version, after recording any hand edit of a rule file as one."""
        if transaction.unfinished(self.folder) or self._touched():
            with self.writing() as snapshot:
                return snapshot
        numbers = self.history.numbers()
        return self._snapshot(numbers[-1]) if numbers else None

    def snapshot(self, number: int | None = None) -> Snapshot:
        """A saved version; by default the latest."""
        snapshot = self.latest() if number is None else self._snapshot(number)
        if snapshot is None:
            raise InputError(f"{self.folder} has learned nothing yet. Run `drsa-expert learn` on it first.")
        return snapshot

    def released(self) -> int | None:
        releases = self.history.releases()
        return releases[-1].number if releases else None

    def in_force(self, number: int | None = None) -> Snapshot:
        """The version asked for, else the released one, else the latest. Only the last case may write."""
        return self.snapshot(self.released() if number is None else number)

    def model(self, number: int | None = None) -> Model:
        """The version in force, loaded for diagnosis."""
        return Model(self.in_force(number))

    def release(self, number: int | None = None) -> int:
        """Make a version, by default the latest, the one that the line uses."""
        if number is None and self.latest() and (changes := self.changed_settings()):
            raise InputError(
                f"study.toml has changes that no version holds yet ({some(changes, 3)}). Run `drsa-expert learn` "
                "first, or name the version to release without them."
            )
        number = self.snapshot(number).number
        with transaction.locked(self.folder):
            self.history.add_release(Release(number=number, time=now(), author=current_author()))
        return number

    def restore(self, number: int, message: str = "") -> Snapshot:
        """Save an earlier version again as the newest, with its rule files and its study.toml."""
        old = self._snapshot(number)
        with ExitStack() as stack:
            try:
                latest = stack.enter_context(self.writing())
            except RuleError as error:
                raise InputError(f"correct this file or move it away, then restore: {error}") from None
            assert latest is not None
            files = {settings_file.SETTINGS_FILE: old.settings_text.encode()}
            path = self.folder / settings_file.SETTINGS_FILE
            if path.exists() and settings_file.read_text(self.folder) != latest.settings_text:
                files[self.settings_before(latest.number + 1).name] = path.read_bytes()
            books = {
                name: replace(book, next_id=max(book.next_id, latest.books.get(name, book).next_id))
                for name, book in old.books.items()
            }
            return self.commit(
                old.with_books(books), "restore", message or f"Restored version {number}", files
            )

    def settings_before(self, number: int) -> Path:
        """Where the restore that made a version has kept a study.toml with unlearned changes, if it met one."""
        return self.folder / f"study.before-version-{number}.toml"

    @contextmanager
    def writing(self) -> Iterator[Snapshot | None]:
        """Hold the study for `commit`, and give its latest version with hand edits recorded."""
        with transaction.locked(self.folder):
            yield self._record_hand_edits()

    def commit(
        self, snapshot: Snapshot, kind: Kind, message: str, files: Mapping[str, bytes] | None = None
    ) -> Snapshot:
        """Save a snapshot as the next version. Call it inside `writing`."""
        parent = self._latest_version()
        number = parent.number + 1 if parent else 1
        books, digests, files = {}, {}, dict(files or {})
        for name, applied in snapshot.rules.items():
            since = parent.books[name].since if parent and name in parent.books else number
            if parent and parent.rule_files.get(name) != digest(
                rule_file_text(snapshot, name, since).encode()
            ):
                since = number
            files[rule_path(name)] = rule_file_text(snapshot, name, since).encode()
            books[name], digests[name] = replace(applied.book, since=since), digest(files[rule_path(name)])
        self.history.keep_cases(snapshot.cases)
        for predictor in snapshot.predictors:
            self.history.keep_predictor(predictor)
        version = Version(
            number=number,
            parent=parent.number if parent else None,
            time=now(),
            author=current_author(),
            kind=kind,
            message=message,
            settings=snapshot.settings,
            settings_text=snapshot.settings_text,
            data=snapshot.cases.fingerprint,
            books=books,
            rule_files=digests,
            predictors=tuple(predictor.fingerprint for predictor in snapshot.predictors),
            figures={name: applied.figures for name, applied in snapshot.rules.items()},
            promises=snapshot.promises,
            held_out={name: self.history.keep_held_out(risks) for name, risks in snapshot.held_out.items()},
        )
        transaction.commit(self.folder, self.history.path(number), version.encode(), files)
        for name in parent.books if parent else ():
            path = self.folder / rule_path(name)
            # On Windows the file of `burn` is also that of `Burn`.
            if path.exists() and not any(path.samefile(self.folder / rule_path(kept)) for kept in books):
                path.unlink()
        return replace(snapshot, books=books, number=number)

    def _load(self, number: int) -> Snapshot:
        version = self._version(number)
        predictors = tuple(self.history.predictor(name) for name in version.predictors)
        cases = self._cases(version.data)
        held_out = {name: self.history.held_out(file) for name, file in version.held_out.items()}
        return Snapshot(
            version.settings,
            version.settings_text,
            cases,
            version.books,
            predictors,
            number,
            held_out,
            version.promises,
        )

    def _latest_version(self) -> Version | None:
        numbers = self.history.numbers()
        return self._version(numbers[-1]) if numbers else None

    def _touched(self) -> list[str]:
        """The decisions whose rule file is not as the latest version wrote it."""
        version = self._latest_version()
        return [
            name
            for name, written in (version.rule_files.items() if version else ())
            if not (path := self.folder / rule_path(name)).exists()
            or digest(read_rule_text(path).replace("\r\n", "\n").encode()) != written
        ]

    def _record_hand_edits(self) -> Snapshot | None:
        version = self._latest_version()
        if version is None:
            return None
        latest, touched = self._snapshot(version.number), self._touched()
        books = {name: self._typed_book(latest, name) for name in touched}
        edited = {name: book for name, book in books.items() if not book.reads_like(latest.books[name])}
        if edited:
            message = "Edited by hand: " + ", ".join(rule_path(name) for name in edited)
            return self.commit(latest.with_books(edited), "hand edit", message)
        for name in touched:
            store(self.folder / rule_path(name), rule_file_text(latest, name).encode())
        return latest

    def _typed_book(self, latest: Snapshot, decision: str) -> RuleBook:
        path, saved = self.folder / rule_path(decision), latest.books[decision]
        if not path.exists():
            return saved
        typed = parse_book(read_rule_text(path), latest.problems[decision].vocabulary, str(path), saved)
        book = saved.retyped(typed)
        if typed.since not in (0, saved.since) and not book.reads_like(saved):
            raise ConflictError(
                f"{path} was edited from version {typed.since}, but version {saved.since} has changed these "
                f"rules since. Both are kept. To use your text, change its line to VERSION {saved.since}; "
                "to get the saved rules, move the file away."
            )
        return book
