"""Converting what formats 1 and 2 stored into today's shape, on load. Nothing old is ever written again.

Those formats stored no policy. So it is put together from the version's learning cycles each time.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from features.lives.feedback import BELIEVED, PARTS_WIDTH
from features.lives.memory import Remembered
from features.tables import Table
from features.tables.names import id_key
from knowledge.base.files import FORMAT, digest
from knowledge.data.cases import Cases
from knowledge.data.lives import life_feature_values
from knowledge.learning.assembly import with_normal
from knowledge.learning.induction import held_out_risks
from knowledge.learning.life_features import wearing_sensors
from knowledge.learning.life_models import find_endings, gate_of, learn_freshness, side_by_side
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.lives.follower import MACHINE
from knowledge.policy.lives.gauge import GAUGE
from knowledge.policy.policy import Feedback, LifeModels
from knowledge.policy.promise import Promise
from knowledge.settings.file import document
from knowledge.settings.schema import Settings
from knowledge.study.contents import Contents

_OLD_TOPICS = "parts ", "course ", "repeats "


def settings_text(text: str, source: object) -> str:
    """The text of a study.toml without `contradiction`, whose work the escape rate does now."""
    if "contradiction" not in text:
        return text
    whole: Any = document(text, source)
    if whole.get("format") != FORMAT and isinstance(whole.get("verdict"), dict):
        whole["verdict"].pop("contradiction", None)
    return tomlkit.dumps(whole)


def record(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of an old record of the history, in today's shape."""
    new = dict(old)
    with suppress(KeyError, TypeError, AttributeError):  # It is no version's, or is refused as damaged later.
        verdict = {key: value for key, value in old["settings"]["verdict"].items() if key != "contradiction"}
        new["settings"] = old["settings"] | {"format": FORMAT, "verdict": verdict}
        new["settings_text"] = settings_text(old["settings_text"], "a version's study.toml")
        new["parents"] = old.get("parents") or ([f"{old['parent']:06}"] if old["parent"] else [])
    return new


def completed(snapshot: Snapshot, record: Path, contents: Contents) -> Snapshot:
    """A snapshot of an old version's settings, cycles and rules, with all else that its `record` holds."""
    old: dict[str, Any] = json.loads(record.read_bytes())
    life_predictor = old.get("life_predictor")
    snapshot = replace(
        snapshot,
        cases=_with_usual_values(snapshot.cases, snapshot.settings),
        predictors=tuple(map(contents.predictor, old["predictors"])),
        held_out={name: contents.held_out(file) for name, file in old.get("held_out", {}).items()},
        promises={name: Promise.model_validate(each) for name, each in old.get("promises", {}).items()},
        lives=LifeModels.model_validate(old.get("lives", {})),
        life_predictor=contents.predictor(life_predictor) if life_predictor else None,
    )
    return _with_every_promise(with_normal(replace(snapshot, lives=_completed_lives(snapshot))))


def todays_state(state: Remembered) -> Remembered:
    """What a state file or a log of format 2 remembers, in today's shape. Today's own stays as it is."""
    if not state or any(key.startswith(MACHINE) for key in state):
        return state
    # Lives have been followed, so the next one is not the first that is seen.
    converted: Remembered = {MACHINE: {"lives begun": [float(len(state))]}}
    for key, topics in state.items():
        converted[key] = {name: row for name, row in topics.items() if not name.startswith(_OLD_TOPICS)}
        for name in (name for name in topics if name.startswith("parts ")):
            number, count, *pairs = topics[name]
            parts = [(number - back, *pairs[2 * back : 2 * back + 2]) for back in range(int(count))][::-1]
            row = [x for at, predicted, error in parts for x in (at, predicted, predicted + error, BELIEVED)]
            converted[key][GAUGE + name.removeprefix("parts ")] = [0.0] * (PARTS_WIDTH - len(row)) + row
    return converted


def state_file(fields: dict[str, Any]) -> dict[str, Any]:
    """The content of a file of `diagnose --state`, in today's shape."""
    if fields["format"] >= 3:
        return fields
    states = {key: todays_state(fields[key]) for key in ("before", "after")}
    return fields | states | {"format": FORMAT, "cycles": 0}


def log_line(line: dict[str, Any]) -> dict[str, Any]:
    """A line of the log of `watch`, in today's shape. An old cycle is known as `former_contents` says."""
    if "known_as" in line or "key" in line:
        return line
    if not isinstance(line.get("state", ""), str):  # As text, it is the class of a decision of that name.
        line = dict(line)
        line["remembered"] = todays_state(line.pop("state"))
    if "event" in line:
        return line
    mark = {"known_as": id_key(line["cycle"]), "logged_at": "", "content": line["digest"]}
    return line | mark | {"origin": ascii(line["file"]), "known_by": None}


def former_contents(
    file: str, ids: Sequence[str], rows: Table | Sequence[str], settings: Settings
) -> list[str]:
    """The digests by which old logs knew some cycles of a file: a table's rows, or the digests of recordings."""
    if not isinstance(rows, Table):
        is_shared = settings.recordings and settings.recordings.layout == "file-per-sensor"
        place = file.rpartition("/")[0] if is_shared else file
        return [digest(ascii((place, *cycle)).encode()) for cycle in zip(ids, rows, strict=True)]
    has_feedback = settings.targets and (settings.data.life or settings.data.time)
    measured = set(map(rows.find, settings.targets if has_feedback else ()))
    columns = [rows.text(column) for column in rows.columns if column not in measured]
    digests = []
    for cells in ((file, *row) for row in zip(ids, *columns, strict=True)):
        while cells[-1] == "":
            cells = cells[:-1]
        digests.append(digest(ascii(cells).encode()))
    return digests


def _with_usual_values(cases: Cases, settings: Settings) -> Cases:
    if not settings.has_usual:
        return cases
    features = pd.DataFrame(life_feature_values(cases, settings))
    lacking = features.columns.difference(cases.frame.columns)
    return Cases(cases.ids, cases.frame.join(features[lacking]), cases.facts)


def _completed_lives(snapshot: Snapshot) -> LifeModels:
    """With what it takes to query a reading, and to doubt the start of a life."""
    settings, cases, lives = snapshot.settings, snapshot.cases, snapshot.lives
    feedback = {}
    for predictor in snapshot.predictors:
        for name in predictor.targets:
            gate = gate_of(settings, cases, predictor, name)
            feedback[name] = lives.feedback.get(name, Feedback()).model_copy(update={"gate": gate})
    lives = lives.model_copy(update={"feedback": feedback})
    if not settings.data.life:
        return lives
    endings = find_endings(settings, cases)
    fresh = learn_freshness(settings, cases, endings, wearing_sensors(settings, cases))
    is_sharp, together = bool(fresh and fresh.is_sharp), side_by_side(settings, cases, endings)
    freshness = lives.freshness and lives.freshness.model_copy(update={"is_sharp": is_sharp})
    return lives.model_copy(update={"freshness": freshness, "side_by_side": together})


def _with_every_promise(snapshot: Snapshot) -> Snapshot:
    """Format 1 had no escape rate. Its rules get one as imported rules do, and go on stopping what they stopped."""
    lacking = [name for name in snapshot.books if name not in snapshot.held_out]
    if not lacking and snapshot.settings.targets.keys() <= snapshot.promises.keys():
        return snapshot
    risks = {name: held_out_risks(snapshot.problems[name], snapshot.books[name].kind) for name in lacking}
    snapshot = replace(snapshot, held_out=snapshot.held_out | risks)
    new = {name: each.model_copy(update={"informed": True}) for name, each in snapshot.promises_at().items()}
    return replace(snapshot, promises=new | snapshot.promises)
