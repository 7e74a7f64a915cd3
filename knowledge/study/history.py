"""The `history` and `models` folders: versions, their cases and their predictors, never rewritten."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drsa_expert.core.rulebase import Kind
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, Record, damaged, numbered, read_record, require_format, store
from knowledge.base.frames import read_frame, write_frame
from knowledge.data.cases import Cases, CasesFacts
from knowledge.models.prediction import Predictor
from knowledge.models.risk import HeldOutRisks, Risks
from knowledge.study.version import Release, Version
from predictor import Ensemble


class _PredictorFacts(Record):
    targets: tuple[str, ...]
    learned_from: str
    ensemble: dict[str, Any]


class _RiskFacts(Record):
    kind: Kind


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def numbers(self) -> list[int]:
        return numbered(self.folder / "history")

    def path(self, number: int) -> Path:
        return self.folder / "history" / f"{number:06d}.json"

    def version(self, number: int) -> Version:
        if not self.path(number).is_file():
            raise InputError(f"{self.folder} has no version {number}; `drsa-expert history` lists them")
        return read_record(self.path(number), Version)

    def latest(self) -> Version | None:
        numbers = self.numbers()
        return self.version(numbers[-1]) if numbers else None

    def releases(self) -> list[Release]:
        """Every release so far. The last one is in force."""
        folder = self.folder / "history" / "releases"
        return [read_record(folder / f"{number:06d}.json", Release) for number in numbered(folder)]

    def add_release(self, release: Release) -> None:
        folder = self.folder / "history" / "releases"
        store(folder / f"{max(numbered(folder), default=0) + 1:06d}.json", release.encode())

    def cases(self, fingerprint: str) -> Cases:
        path = self._cases_path(fingerprint)
        frame, facts = read_frame(path, CasesFacts)
        return Cases(frame.iloc[:, 0].to_numpy(object), frame.iloc[:, 1:], facts)

    def keep_cases(self, cases: Cases) -> None:
        path = self._cases_path(cases.fingerprint)
        if not path.exists():
            write_frame(path, cases.with_ids(), cases.facts)

    def held_out(self, name: str) -> HeldOutRisks:
        """A decision's held-out risks, by the name that `keep_held_out` gave them."""
        frame, facts = read_frame(self._held_out_path(name), _RiskFacts)
        held_out, learned = (
            Risks(frame[f"{part}_risk"].to_numpy(), frame[f"{part}_flagged"].to_numpy())
            for part in ("held_out", "learned")
        )
        return HeldOutRisks(facts.kind, held_out, learned)

    def keep_held_out(self, risks: HeldOutRisks) -> str:
        """Store a decision's held-out risks unless they are there, and give their name."""
        path = self._held_out_path(risks.fingerprint)
        if not path.exists():
            write_frame(path, pd.DataFrame(risks.columns()), _RiskFacts(kind=risks.kind))
        return risks.fingerprint

    def _held_out_path(self, name: str) -> Path:
        return self.folder / "history" / "held-out" / f"{name}.parquet"

    def predictor(self, name: str) -> Predictor:
        path = self.folder / "models" / f"{name}.npz"
        facts = read_record(path.with_suffix(".json"), _PredictorFacts)
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            require_format(int(arrays.pop("format")), FORMAT, path)
            return Predictor(facts.targets, Ensemble.from_arrays(facts.ensemble, arrays), facts.learned_from)
        except InputError:
            raise
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            raise damaged(path) from None

    def keep_predictor(self, predictor: Predictor) -> None:
        path = self.folder / "models" / f"{predictor.fingerprint}.json"
        if path.exists():
            return
        ensemble, arrays = predictor.ensemble.to_arrays()
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, format=FORMAT, **arrays)
        store(path.with_suffix(".npz"), buffer.getvalue())
        facts = _PredictorFacts(
            targets=predictor.targets, learned_from=predictor.learned_from, ensemble=ensemble
        )
        store(path, facts.encode())

    def _cases_path(self, fingerprint: str) -> Path:
        return self.folder / "history" / "cases" / f"{fingerprint}.parquet"
