"""The `history` folder: the records of versions and releases, which are never rewritten.

A record's file name ends in its checksum. So an edit to it is noticed, and two clones that both save never write
the same file.
"""

import json
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from knowledge.base.errors import InputError
from knowledge.base.files import (
    R,
    Record,
    distinct_numbers,
    file_number,
    next_numbered,
    numbered_files,
    parse_record,
    read_record,
    store,
)
from knowledge.study.version import Release, Version, checksum, content_digest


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
        return self._version(number, self.files())

    def readable(self) -> tuple[list[Version], dict[int, str]]:
        """Every version that can be read, and by number what is wrong with the others."""
        files, versions, faults = self.files(), [], {}
        for number in files:
            try:
                versions.append(self._version(number, files))
            except InputError as error:
                faults[number] = str(error)
        return versions, faults

    def last_readable(self) -> Version | None:
        """The newest version that can be read."""
        files = self.files()
        for number in reversed(files):
            with suppress(InputError):
                return self._version(number, files)
        return None

    def find(self, digest: str) -> int | None:
        """The number of the newest version with a digest."""
        return next((v.number for v in reversed(self.readable()[0]) if v.digest == digest), None)

    def heads(self) -> list[int]:
        """The versions that no other was saved on top of: the latest, or one for each clone that has saved."""
        files = self.files()
        moved = [number for number, path in files.items() if number != file_number(path)]
        if not moved:
            return list(files)[-1:]
        since = {
            number: path
            for number, path in files.items()
            if file_number(path) >= file_number(files[moved[0]])
        }
        built_on, heads = set[str](), []
        for number, path in since.items():
            with suppress(InputError):
                built_on.update(self._version(number, files).parents)
                heads.append((number, path.stem))
        return [number for number, name in heads if name not in built_on]

    def next_file(self, version: Version) -> Path:
        """Where a new version is to be written."""
        return next_numbered(self._versions, ".json", checksum(json.loads(version.encode())))

    def released(self) -> Release | None:
        """The release in force: the last one or, of the last ones of two clones, the later.

        Records that it has replaced are not read, so damage to them does not stop the line.
        """
        standing, replaced = list[Release](), set[str]()
        for path in reversed(self._contending_releases()):
            if path.stem not in replaced:
                standing.append(self._read(path, Release))
                replaced.update(standing[-1].replaces)
        return self._resolved(max(standing, key=lambda release: release.time)) if standing else None

    def releases(self) -> list[Release]:
        """Every release that can be read, in order of time."""
        releases = []
        for path in self._release_files():
            with suppress(InputError):
                releases.append(self._resolved(self._read(path, Release)))
        return sorted(releases, key=lambda release: release.time)

    def release_faults(self) -> list[str]:
        """What is wrong with any record of a release."""
        faults = []
        for path in numbered_files(self._releases):
            try:
                self._read(path, _Seals if path == self._seals else Release)
            except InputError as error:
                faults.append(str(error))
        return faults

    def add_release(self, release: Release) -> None:
        """Put a version in force. The caller holds the lock."""
        number = max(map(file_number, self._release_files()), default=0) + 1
        replaces = tuple(path.stem for path in self._contending_releases())
        release = release.model_copy(update={"replaces": replaces})
        store(
            self._releases / f"{number:06d}-{checksum(json.loads(release.encode()))}.json", release.encode()
        )

    def seal(self) -> None:
        """Note the checksums of the records of format 1, before the first write in format 2."""
        old = [path for path in (*self.files().values(), *self._release_files()) if "-" not in path.stem]
        if old and not self._seals.exists():
            checksums = {}
            for path in old:
                with suppress(ValueError):
                    checksums[self._name(path)] = checksum(json.loads(path.read_bytes()))
            store(self._seals, _Seals(checksums=checksums).encode())

    def _version(self, number: int, files: dict[int, Path]) -> Version:
        path = files.get(number) or self.path(number)
        version = self._read(path, Version)
        parents = version.parents or ((f"{version.parent:06d}",) if version.parent else ())
        numbers = {file.stem: other for other, file in files.items()}
        found = {
            "number": number,
            "parents": parents,
            "parent": numbers.get(parents[0]) if parents else None,
            "digest": content_digest(json.loads(path.read_bytes())),
        }
        return version.model_copy(update=found)

    def _read(self, path: Path, kind: type[R]) -> R:
        content = path.read_bytes()
        record = parse_record(content, kind, path)
        expected = path.stem.partition("-")[2] or self._sealed().get(self._name(path))
        if expected and checksum(json.loads(content)) != expected:
            raise InputError(
                f"{path} was changed after it was saved, so it is not used. Put it back from a copy of the study. "
                "To change rules, edit the files in rules/."
            )
        return record

    def _resolved(self, release: Release) -> Release:
        """The release with today's number of its version, which moves when two clones are brought together."""
        files, faults = self.files(), []
        for number, path in files.items():
            if file_number(path) == release.number and (release.digest or "-" not in path.stem):
                try:
                    version = self._version(number, files)
                except InputError as error:
                    faults.append(str(error))
                    continue
                if release.digest in ("", version.digest):
                    return release.model_copy(update={"number": number, "digest": version.digest})
        gone = f"{self.folder} lacks it. Put it back from a copy of the study."
        raise InputError(
            f"the released version {release.number} can't be used: {faults[0] if faults else gone}"
        )

    def _release_files(self) -> list[Path]:
        return [path for path in numbered_files(self._releases) if path != self._seals]

    def _contending_releases(self) -> list[Path]:
        """The last record, or all since two clones first used one number."""
        files = self._release_files()
        for position, (path, following) in enumerate(pairwise(files)):
            if file_number(path) == file_number(following):
                return files[position:]
        return files[-1:]

    def _sealed(self) -> dict[str, str]:
        with suppress(InputError):
            return read_record(self._seals, _Seals).checksums
        return {}

    def _name(self, path: Path) -> str:
        return path.relative_to(self._versions).as_posix()
