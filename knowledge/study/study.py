"""A study folder: its settings, its versions, and saving a new one."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from features.tables import table_path
from knowledge.analysis.evaluation.differences import setting_changes
from knowledge.base.errors import ConflictError, InputError, RuleError
from knowledge.base.files import OWN_FOLDERS, digest, file_number, store, write_whole
from knowledge.base.wording import count, some
from knowledge.data.cases import Cases
from knowledge.data.tolerances import with_drawings, with_learned_middles
from knowledge.learning.page_text import rule_file_text
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.model import Model
from knowledge.policy.policy import Policy
from knowledge.rules.book import RuleBook
from knowledge.rules.rulefile import parse_book, read_rule_text, rule_path
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE
from knowledge.study import migrations, transaction
from knowledge.study.audit import problems_of
from knowledge.study.contents import Contents
from knowledge.study.history import History
from knowledge.study.version import Kind, Release, Version, content_digest


class Study:
    """The way into a study folder. Opening one reads nothing but checks that it is there.

    >>> study = Study("line-4")
    >>> study.release(message="Agreed")
    3
    >>> study.model().diagnose({"Fn": 161.0, "Ft": 63.0}).verdict
    'stop'
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.history, self.contents = History(self.folder), Contents(self.folder)
        self._toml = self.folder / settings_file.SETTINGS_FILE
        if not self.history.numbers():
            settings_file.read_text(self.folder)
        # What is saved never changes, so it is read once.
        self._cases = lru_cache(maxsize=2)(self.contents.cases)
        self._loaded = lru_cache(maxsize=4)(self._load)

    def settings_text(self) -> str:
        """The text of study.toml."""
        return migrations.settings_text(settings_file.read_text(self.folder), self._toml)

    def settings(self) -> Settings:
        """What study.toml says now. A saved version has its own settings."""
        return settings_file.parse(self.settings_text(), self._toml)

    def edit_settings(self, change: Callable[[str], str]) -> Settings:
        """Pass the text of study.toml through `change`. An invalid result is refused, and not written."""
        with transaction.locked(self.folder):
            text = change(self.settings_text())
            settings = settings_file.parse(text, self._toml)
            write_whole(self._toml, text.encode())
        return settings

    def set(self, table: tuple[str, ...], values: Mapping[str, Any]) -> Settings:
        """Set keys of one table of study.toml, such as ("decisions", "burn"); None removes a key."""
        return self.edit_settings(lambda text: settings_file.with_values(text, table, values))

    def require_free(self, output: Path, inputs: Iterable[Path] = ()) -> None:
        """Refuse an output that would replace one of `inputs`, the study's data, or a file of the study."""
        output, folder = output.resolve(), self.folder.resolve()
        version = self.history.last_readable()
        settings = version.settings if version else self.settings()
        own = [settings_file.SETTINGS_FILE, *OWN_FOLDERS]
        for path in (*inputs, *(folder / name for name in (*settings.sources, *own))):
            same = output.exists() and path.exists() and output.samefile(path)
            within = output.is_relative_to(path.resolve()) and (output.exists() or path.name in own)
            if same or within:
                raise InputError(f"{output} is an input or a part of the study. Choose another name.")

    def changed_settings(self) -> list[str]:
        """How study.toml differs from what the latest version was learned with."""
        version = self.history.last_readable()
        if version is None or version.settings_text == self.settings_text():
            return []
        return setting_changes(settings_file.parse(version.settings_text), self.settings())

    def remarks_on(self, number: int) -> Iterator[str]:
        """What to tell whoever judges by a version, where the study has moved on from it."""
        tolerances = self.history.version(number).settings.data.tolerances
        if tolerances and not table_path(tolerances, base=self.folder).exists():
            yield f"{tolerances} is not there, so the tolerances stored in version {number} are used."
        is_latest = number == self.history.numbers()[-1]
        try:
            changes, is_edited = self.changed_settings(), bool(self._touched())
        except (InputError, OSError) as error:  # A half-typed file must not keep the line from its verdicts.
            changes, is_edited = [str(error)], True
        if number == self.released():
            if changes or is_edited or not is_latest:
                yield f"the released version {number} is used. Later changes count once they are released."
        elif changes and is_latest:
            yield (
                f"version {number} is used with its own settings. study.toml has changed since "
                f"({some(changes, 3)}); run `drsa-expert learn` for that to count."
            )

    def latest(self) -> Snapshot | None:
        """The newest version, after recording any hand edit of a rule file as one."""
        return self.snapshot() if self.history.numbers() else None

    def snapshot(self, number: int | None = None) -> Snapshot:
        """A saved version; by default the latest."""
        number = self._latest_number() if number is None else number
        return self._loaded(number, self.history.path(number))

    def rules_alone(self, cases: Cases) -> Snapshot | None:
        """The latest version's rules as their files have them, on other cycles. No large part is read."""
        version = self._latest_version()
        if version is None:
            return None
        bare = _bare(version, cases, version.books)
        return _bare(version, cases, version.books | {n: self._typed_book(bare, n) for n in self._touched()})

    def released(self) -> int | None:
        """The number of the released version; None until one is."""
        release = self.history.released()
        return release.number if release else None

    def version_in_force(self, number: int | None = None) -> Version:
        """The record of the version asked for, else the released one, else the latest. Only that may write."""
        return self.history.version((self.released() or self._latest_number()) if number is None else number)

    def in_force(self, number: int | None = None) -> Snapshot:
        """The version in force with its learning cycles, as it judges today."""
        return self.as_of_today(self.snapshot(self.version_in_force(number).number))

    def model(self, number: int | None = None) -> Model:
        """The version in force, ready to judge cycles. Its learning cycles are not read."""
        version = self.version_in_force(number)
        if not version.policy:
            return self.snapshot(version.number).model
        return Model(self._with_todays_tolerances(self.contents.policy(version)))

    def as_of_today(self, snapshot: Snapshot) -> Snapshot:
        """A version or a draft as it judges today. That is for verdicts, and not to be saved."""
        if not snapshot.settings.data.tolerances:
            return snapshot
        policy = self._with_todays_tolerances(snapshot.priced_policy)
        return replace(snapshot, settings=policy.settings).with_stored(policy)

    def _with_todays_tolerances(self, policy: Policy) -> Policy:
        """The file of tolerances counts as it is now, so that a new part needs only a row."""
        settings = policy.settings
        todays = with_drawings(settings, self.folder, settings)
        if todays.drawings.keys() != settings.drawings.keys():
            raise InputError(
                f"{settings.data.tolerances} now has the limits of other targets than before. Run `drsa-expert learn`."
            )
        return policy.model_copy(update={"settings": with_learned_middles(todays, settings)})

    def release(
        self, number: int | None = None, message: str = "", *, force: bool = False, approver: str = ""
    ) -> int:
        """Make a version, by default the latest, the one that the line uses.

        One whose checks have problems is refused, unless `force` is given.
        """
        snapshot = self.snapshot(number)
        if number is None and (changes := self.changed_settings()):
            raise InputError(
                f"study.toml has changes that no version holds yet ({some(changes, 3)}). Run `drsa-expert learn` "
                "first, or name the version to release without them."
            )
        if not (approver := approver.strip()) and self.settings().require_approver:
            raise InputError("this study requires the name of who approved a release: give --approver NAME")
        if not force and (problems := problems_of(self, snapshot)):
            listed = "".join(f"\n  {problem}" for problem in problems[:5])
            raise InputError(
                f"version {snapshot.number} has {count(len(problems), 'problem')}, and is not released:{listed}\n"
                "Mend them, or release it all the same with --force."
            )
        stored = file_number(self.history.path(snapshot.number))
        release = Release(number=stored, digest=snapshot.digest, message=message, approver=approver)
        with transaction.locked(self.folder):
            self.history.add_release(release)
        return snapshot.number

    def restore(self, number: int, message: str = "") -> Snapshot:
        """Save an earlier version again as the newest, with its rule files and its study.toml."""
        old = self.snapshot(number)
        with transaction.locked(self.folder):
            try:
                self._record_hand_edits()
            except RuleError as error:
                raise InputError(f"correct this file or move it away, then restore: {error}") from None
            except InputError:
                pass  # A damaged latest version is what a restore is for. Typed rules are kept as a copy.
            return self.replace_with(old, "restore", message or f"Restored version {number}")

    def replace_with(
        self, snapshot: Snapshot, kind: Kind, message: str, *, keep_settings: bool = False
    ) -> Snapshot:
        """Save a snapshot on top of whatever was saved last. The caller holds the lock.

        Rule files and a study.toml that no version holds are kept as copies.
        """
        versions, number = self.history.readable()[0], self.history.numbers()[-1] + 1
        known = {written for version in versions for written in version.rule_files.values()}
        files = {
            f"rules/{path.stem}.before-version-{number}.txt": path.read_bytes()
            for path in self.folder.glob("rules/*.rules")
            if _text_digest(path) not in known
        }
        if not keep_settings:
            files[self._toml.name] = snapshot.settings_text.encode()
            if self._toml.exists() and self.settings_text() not in (v.settings_text for v in versions):
                files[self.settings_before(number).name] = self._toml.read_bytes()
        books = {}
        for name, book in snapshot.all_books.items():
            used = (version.books[name].next_id for version in versions if name in version.books)
            books[name] = replace(book, next_id=max([book.next_id, *used]))
        return self.commit(snapshot.with_books(books), kind, message, files)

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
        parent, saved = self.history.last_readable(), self.history.files()
        number = max(saved, default=0) + 1
        heads = self.history.heads()
        parents = heads if len(heads) > 1 else [parent.number] if parent else []
        books, texts = {}, {}
        for name, applied in snapshot.pages.items():
            since = parent.books[name].since if parent and name in parent.books else number
            texts[name] = rule_file_text(snapshot, name, since).encode()
            if parent and parent.rule_files.get(name) != digest(texts[name]):
                since, texts[name] = number, rule_file_text(snapshot, name, number).encode()
            books[name] = replace(applied.book, since=since)
        snapshot = snapshot.with_books(books)
        version = Version(
            number=number,
            parent=parents[0] if parents else None,
            parents=tuple(saved[each].stem for each in parents),
            kind=kind,
            message=message,
            settings=snapshot.settings,
            settings_text=snapshot.settings_text,
            data=self.contents.keep_cases(snapshot.cases),
            books=books,
            rule_files={name: digest(text) for name, text in texts.items()},
            policy=self.contents.keep_policy(snapshot.priced_policy),
            held_out={name: self.contents.keep_held_out(risks) for name, risks in snapshot.held_out.items()},
        )
        self.history.seal()
        files = {**(files or {}), **{rule_path(name): text for name, text in texts.items()}}
        transaction.commit(self.folder, self.history.file_for(version, number), version.encode(), files)
        for name in parent.books if parent else ():
            path = self.folder / rule_path(name)
            # On Windows the file of `burn` is also that of `Burn`.
            if path.exists() and not any(path.samefile(self.folder / rule_path(kept)) for kept in books):
                path.unlink()
        stamp = {"version": number, "digest": content_digest(json.loads(version.encode()))}
        return snapshot.with_stored(snapshot.priced_policy.model_copy(update=stamp))

    def _load(self, number: int, path: Path) -> Snapshot:
        """The file is part of the cache's key, since numbers move when two clones are brought together."""
        version = self.history.version(number)
        snapshot = _bare(version, self._cases(version.data), version.books)
        if version.policy is None:
            return migrations.completed(snapshot, path, self.contents)
        policy = self.contents.policy(version)
        return replace(
            snapshot,
            held_out={name: self.contents.held_out(file) for name, file in version.held_out.items()},
            predictors=policy.predictors,
            promises=policy.promises,
            risk_predictors=policy.risk_predictors,
            lives=policy.lives,
            normal=policy.normal,
            life_predictor=policy.life_predictor,
        ).with_stored(policy)

    def _latest_number(self) -> int:
        """The lock is taken only if there is a hand edit to record, or a save to finish."""
        if transaction.unfinished(self.folder) or self._touched():
            with self.writing():
                pass
        if numbers := self.history.numbers():
            return numbers[-1]
        raise InputError(f"{self.folder} has learned nothing yet. Run `drsa-expert learn` on it first.")

    def _latest_version(self) -> Version | None:
        if len(heads := self.history.heads()) > 1:
            raise ConflictError(
                f"versions {some(heads)} were saved in different clones of the study. "
                f"Bring them together: drsa-expert merge {self.folder}"
            )
        numbers = self.history.numbers()
        try:
            return self.history.version(numbers[-1]) if numbers else None
        except InputError as error:
            earlier = self.history.last_readable()
            way_back = f" Or go back: drsa-expert restore {self.folder} {earlier.number}" if earlier else ""
            raise InputError(f"{error}{way_back}") from None

    def _touched(self) -> list[str]:
        """The pages whose rule file is not as the latest version wrote it."""
        version = self._latest_version()
        written = version.rule_files if version else {}
        return [name for name in written if _text_digest(self.folder / rule_path(name)) != written[name]]

    def _record_hand_edits(self) -> Snapshot | None:
        version = self._latest_version()
        if version is None:
            return None
        latest, touched = self.snapshot(version.number), self._touched()
        books = {name: self._typed_book(latest, name) for name in touched}
        edited = {name: book for name, book in books.items() if not book.reads_like(latest.all_books[name])}
        if edited:
            message = "Edited by hand: " + ", ".join(rule_path(name) for name in edited)
            return self.commit(latest.with_books(edited), "hand edit", message)
        for name in touched:
            store(self.folder / rule_path(name), rule_file_text(latest, name).encode())
        return latest

    def _typed_book(self, latest: Snapshot, name: str) -> RuleBook:
        """A page's rules as they stand in its file; the saved ones if the file is gone."""
        path, saved = self.folder / rule_path(name), latest.all_books[name]
        if not path.exists():
            return saved
        typed = parse_book(read_rule_text(path), latest.pages[name].problem.vocabulary, str(path), saved)
        book = saved.retyped(typed)
        if typed.since not in (0, saved.since) and not book.reads_like(saved):
            raise ConflictError(
                f"{path} was edited from version {typed.since}, but version {saved.since} has changed these "
                f"rules since. Both are kept. To use your text, change its line to VERSION {saved.since}; "
                "to get the saved rules, move the file away."
            )
        return book


def _text_digest(path: Path) -> str:
    """The digest of a rule file, whatever its line endings; empty if it is not there."""
    return digest(read_rule_text(path).replace("\r\n", "\n").encode()) if path.exists() else ""


def _bare(version: Version, cases: Cases, books: dict[str, RuleBook]) -> Snapshot:
    """A version with only its rules. It stores the page of what is normal beside those of the decisions."""
    own = {name: book for name, book in books.items() if name != NORMAL_PAGE}
    snapshot = Snapshot(version.settings, version.settings_text, cases, own, number=version.number)
    return replace(snapshot, digest=version.digest, normal_book=books.get(NORMAL_PAGE, RuleBook()))
