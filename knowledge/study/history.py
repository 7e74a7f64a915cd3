"""The `history` folder: the records of versions and releases, which are never rewritten.

A record's file name ends in its checksum. So an edit to it is noticed, and two clones that both save never write
the same file.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from knowledge.base.errors import InputError
from knowledge.base.files import (
    FORMAT,
    R,
    Record,
    distinct_numbers,
    file_number,
    numbered_files,
    parse_record,
    read_record,
    store,
)
from knowledge.study import migrations
from knowledge.study.version import Release, Version, checksum, content_digest

Key = TypeVar("Key")
Value = TypeVar("Value")


def read_each(read: Callable[[Key], Value], keys: Iterable[Key]) -> tuple[list[Value], dict[Key, str]]:
    """All that can be read, and what is wrong with each of the others."""
    values, faults = [], {}
    for key in keys:
        try:
            values.append(read(key))
        except InputError as error:
            faults[key] = str(error)
    return values, faults


class _Seals(Record):
    """The checksums of the records of format 1, whose names have none."""

    checksums: dict[str, str]


class History:
    """Lists, reads and names those records."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._versions, self._releases = folder / "history", folder / "history" / "releases"
        # The first release reads every file of this form here. So it asks for an upgrade, and does not go on
        # with an old release, unaware of the newer ones.
        self._seals = self._releases / "000000.json"

    def files(self) -> dict[int, Path]:
        """Each version's file, by its number."""
        return distinct_numbers(numbered_files(self._versions))

    def numbers(self) -> list[int]:
        """The numbers of all versions, in order."""
        return list(self.files())

    def path(self, number: int) -> Path:
        """The file of a version."""
        if path := self.files().get(number):
            return path
        raise InputError(f"{self.folder} has no version {number}; `drsa-expert history` lists them")

    def version(self, number: int) -> Version:
        """A version's record. One that was changed after it was saved is refused."""
        return self._version(self.files(), number)

    def readable(self, numbers: Iterable[int] | None = None) -> tuple[list[Version], dict[int, str]]:
        """Those of some versions, or of all, that can be read; and by number what is wrong with the others."""
        files = self.files()
        return read_each(partial(self._version, files), files if numbers is None else numbers)

    def last_readable(self) -> Version | None:
        """The newest version that can be read."""
        for number in reversed(self.files()):
            with suppress(InputError):
                return self.version(number)
        return None

    def heads(self) -> list[int]:
        """The versions that no other was saved on top of: the latest, or one for each clone that has saved."""
        files = self.files()
        moved = [file_number(path) for number, path in files.items() if number != file_number(path)]
        if not moved:
            return list(files)[-1:]
        since, _ = self.readable(number for number, path in files.items() if file_number(path) >= moved[0])
        built_on = {name for version in since for name in version.parents}
        return [version.number for version in since if files[version.number].stem not in built_on]

    def file_for(self, record: Version | Release, number: int) -> Path:
        """Where a new record is to be written."""
        folder = self._versions if isinstance(record, Version) else self._releases
        return folder / f"{number:06d}-{checksum(json.loads(record.encode()))}.json"

    def released(self) -> Release | None:
        """The release in force: the last one or, of the last ones of two clones, the later.

        Records that it has replaced are not read, so damage to them does not stop the line.
        """
        standing: list[Release] = []
        for path in reversed(self._contending_releases()):
            if all(path.stem not in release.replaces for release in standing):
                standing.append(self._read(Release, path))
        return self._resolved(max(standing, key=lambda release: release.time)) if standing else None

    def releases(self) -> list[Release]:
        """Every release that can be read, in order of time."""
        releases, _ = read_each(lambda path: self._resolved(self._read(Release, path)), self._release_files())
        return sorted(releases, key=lambda release: release.time)

    def release_faults(self) -> list[str]:
        """What is wrong with any record of a release, or with the version that is in force."""
        kinds = {path: _Seals if path == self._seals else Release for path in numbered_files(self._releases)}
        _, faults = read_each(lambda path: self._read(kinds[path], path), kinds)
        try:
            self.released()
        except InputError as error:
            return [*faults.values(), str(error)]
        return list(faults.values())

    def add_release(self, release: Release) -> None:
        """Put a version in force. The caller holds the lock."""
        self.seal()
        number = max(map(file_number, self._release_files()), default=0) + 1
        release = release.model_copy(update={"replaces": tuple(p.stem for p in self._contending_releases())})
        store(self.file_for(release, number), release.encode())

    def seal(self) -> None:
        """Note the checksums of the records of format 1, before the first write in a later one."""
        old = [path for path in (*self.files().values(), *self._release_files()) if "-" not in path.stem]
        if old and not self._seals.exists():
            checksums = {}
            for path in old:
                with suppress(ValueError):
                    checksums[self._name(path)] = checksum(json.loads(path.read_bytes()))
            store(self._seals, _Seals(checksums=checksums).encode())

    def _version(self, files: dict[int, Path], number: int) -> Version:
        """Numbers move when two clones are brought together, so those in the record are not used."""
        version = self._read(Version, files.get(number) or self.path(number))
        parent = next((other for other, path in files.items() if path.stem in version.parents[:1]), None)
        return version.model_copy(update={"number": number, "parent": parent})

    def _read(self, kind: type[R], path: Path) -> R:
        record, found = _parsed(kind, path, path.read_bytes())
        expected = path.stem.partition("-")[2]
        if not expected:
            with suppress(InputError):
                expected = read_record(self._seals, _Seals).checksums.get(self._name(path), "")
        if expected not in ("", found):
            raise InputError(
                f"{path} was changed after it was saved, so it is not used. Put it back from a copy of the study. "
                "To change rules, edit the files in rules/."
            )
        assert isinstance(record, kind)
        return record

    def _resolved(self, release: Release) -> Release:
        """The release with today's number of its version. One of format 1 names no digest."""
        versions, faults = self.readable(
            number
            for number, path in self.files().items()
            if file_number(path) == release.number and (release.digest or "-" not in path.stem)
        )
        for version in versions:
            if release.digest in ("", version.digest):
                return release.model_copy(update={"number": version.number, "digest": version.digest})
        why = next(iter(faults.values()), f"{self.folder} lacks it. Put it back from a copy of the study.")
        raise InputError(f"the released version {release.number} can't be used: {why}")

    def _release_files(self) -> list[Path]:
        return [path for path in numbered_files(self._releases) if path != self._seals]

    def _contending_releases(self) -> list[Path]:
        """The last record, or all since two clones first used one number."""
        files = self._release_files()
        for position, (path, following) in enumerate(pairwise(files)):
            if file_number(path) == file_number(following):
                return files[position:]
        return files[-1:]

    def _name(self, path: Path) -> str:
        return path.relative_to(self._versions).as_posix()


@lru_cache(maxsize=32)
def _parsed(kind: type[Record], path: Path, content: bytes) -> tuple[Record, str]:
    """A record and its checksum. A command looks at the same few records many times."""
    is_old, fields = parse_record(content, Record, path).format < FORMAT, json.loads(content)
    record = parse_record(json.dumps(migrations.record(fields)).encode() if is_old else content, kind, path)
    if isinstance(record, Version):
        record = record.model_copy(update={"digest": content_digest(fields)})
    return record, checksum(fields)
