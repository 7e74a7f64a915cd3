"""The large parts of versions: cycles, policies, predictors and risks. Each is stored once, under its digest."""

import io
import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drsa_expert.core.rulebase import Kind
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT, Record, damaged, parse_record, read_record, require_format, store
from knowledge.base.frames import read_frame, read_frame_and_facts, write_frame
from knowledge.data.cases import Cases, CasesFacts
from knowledge.learning.applied_rules import HeldOutRisks, Risks
from knowledge.policy.policy import Policy, Predictor
from knowledge.study.version import Version, checksum
from predictor import Ensemble


class _PredictorFacts(Record):
    targets: tuple[str, ...]
    learned_from: str
    ensemble: dict[str, Any]


class _RiskFacts(Record):
    kind: Kind


class Contents:
    """Reads and keeps those files. One whose content does not match its name is refused as damaged."""

    def __init__(self, folder: Path) -> None:
        self._history, self._models = folder / "history", folder / "models"

    def cases(self, name: str) -> Cases:
        """The learning cycles with this fingerprint."""
        path = self._history / "cases" / f"{name}.parquet"
        frame, facts = read_frame_and_facts(path)
        ids, values = frame.iloc[:, 0].to_numpy(object), frame.iloc[:, 1:]
        cases = Cases(ids, values, parse_record(facts, CasesFacts, path))
        # The fingerprint was taken of the facts as they were then, with 1 for the format.
        if cases.digest_with(re.sub(rb"\d+", b"1", facts, count=1)) != name:
            raise damaged(path)
        return cases

    def keep_cases(self, cases: Cases) -> str:
        """Store some cycles unless they are there, and give their name."""
        if not _is_sound(self.cases, cases.fingerprint):
            path = self._history / "cases" / f"{cases.fingerprint}.parquet"
            write_frame(path, cases.with_ids(), cases.facts)
        return cases.fingerprint

    def held_out(self, name: str) -> HeldOutRisks:
        """A decision's held-out risks."""
        path = self._history / "held-out" / f"{name}.parquet"
        frame, facts = read_frame(path, _RiskFacts)
        held_out, learned = (
            Risks(frame[f"{part}_risk"].to_numpy(), frame[f"{part}_flagged"].to_numpy())
            for part in ("held_out", "learned")
        )
        risks = HeldOutRisks(facts.kind, held_out, learned)
        if risks.fingerprint != name:
            raise damaged(path)
        return risks

    def keep_held_out(self, risks: HeldOutRisks) -> str:
        """Store a decision's held-out risks unless they are there, and give their name."""
        if not _is_sound(self.held_out, risks.fingerprint):
            path = self._history / "held-out" / f"{risks.fingerprint}.parquet"
            write_frame(path, pd.DataFrame(risks.columns()), _RiskFacts(kind=risks.kind))
        return risks.fingerprint

    def predictor(self, name: str) -> Predictor:
        """The predictor with this fingerprint."""
        path = self._models / f"{name}.npz"
        facts = read_record(path.with_suffix(".json"), _PredictorFacts)
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            require_format(int(arrays.pop("format")), FORMAT, path)
            ensemble = Ensemble.from_arrays(facts.ensemble, arrays)
        except InputError:
            raise
        except (FileNotFoundError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
            raise damaged(path) from None
        predictor = Predictor(facts.targets, ensemble, facts.learned_from)
        if predictor.fingerprint != name:
            raise damaged(path)
        return predictor

    def keep_predictor(self, predictor: Predictor) -> str:
        """Store a predictor unless it is there, and give its name."""
        if not _is_sound(self.predictor, predictor.fingerprint):
            path = self._models / f"{predictor.fingerprint}.json"
            ensemble, arrays = predictor.ensemble.to_arrays()
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, format=FORMAT, **arrays)
            store(path.with_suffix(".npz"), buffer.getvalue())
            facts = _PredictorFacts(
                targets=predictor.targets, learned_from=predictor.learned_from, ensemble=ensemble
            )
            store(path, facts.encode())
        return predictor.fingerprint

    def policy(self, version: Version) -> Policy:
        """The policy that a version stored, with its predictors."""
        path, fields = self._history / "policies" / f"{version.policy}.json", {}
        with suppress(FileNotFoundError, ValueError):
            fields = json.loads(path.read_bytes())
        if checksum(fields) != version.policy:
            raise damaged(path)
        fields |= {"settings": version.settings, "version": version.number, "digest": version.digest}
        predictors = {name: self.predictor(name) for name in fields["predictor_files"]}
        return Policy.model_validate(fields, context={"predictor": predictors.get})

    def keep_policy(self, policy: Policy) -> str:
        """Store a policy with its predictors, and give its name."""
        files = [self.keep_predictor(each) for each in policy.all_predictors]
        content = json.dumps({"format": FORMAT, "predictor_files": files, **policy.model_dump()}, indent=1)
        name = checksum(json.loads(content))
        store(self._history / "policies" / f"{name}.json", content.encode())
        return name


def _is_sound(read: Callable[[str], object], name: str) -> bool:
    with suppress(InputError):
        return read(name) is not None
    return False
