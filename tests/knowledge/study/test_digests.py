import json
import shutil
import subprocess
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from knowledge import Draft, InputError, Study, learn
from knowledge.study.version import Release
from tests.shop import cycles

HOT = {"Fn": 175, "vib": 0.2, "coolant": "oil"}


def add_rule(folder, text):
    draft = Draft(Study(folder), "burn")
    draft.add(text)
    return draft.save()


def edit_json(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_a_release_and_every_diagnosis_name_the_digest(study, run, tmp_path):
    digest = study.snapshot().digest
    said = run("release", study.folder, "-m", "Agreed").out
    assert digest in said and study.snapshot().promise in said
    assert "Agreed" in run("history", study.folder).out
    run("diagnose", study.folder, tmp_path / "cycles.csv", "-o", tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv", dtype=str).version_digest) == {digest}
    assert add_rule(study.folder, "IF vib >= 0.9 THEN burn is severe").digest != digest


def test_a_version_that_was_changed_is_refused_and_named(study, run, tmp_path):
    study.release()
    edit_json(study.history.path(1), '"value": 1', '"value": 9')
    assert (
        "was changed after it was saved"
        in run("diagnose", study.folder, tmp_path / "cycles.csv", status=2).err
    )
    assert study.history.path(1).name in run("check", study.folder, status=1).out


def test_other_line_endings_and_layout_are_no_change(study):
    path = study.history.path(1)
    path.write_bytes(json.dumps(json.loads(path.read_bytes()), indent=4).replace("\n", "\r\n").encode())
    assert Study(study.folder).model().diagnose(HOT).verdict == "stop"


def test_changed_learning_cycles_are_refused_and_learning_mends_them(study):
    path = next((study.folder / "history" / "cases").iterdir())
    table, snapshot = pq.read_table(path), study.snapshot()
    pq.write_table(table.slice(1), path)
    with pytest.raises(InputError, match="damaged"):
        Study(study.folder).snapshot()
    study.contents.keep_cases(snapshot.cases)
    assert Study(study.folder).model().version == 1


def test_damage_to_files_that_are_not_in_force_stops_nothing(study, run, tmp_path):
    study.release()
    add_rule(study.folder, "IF vib >= 0.9 THEN burn is severe")
    study.release()
    add_rule(study.folder, "IF Fn >= 300 THEN burn is severe")
    old_release, unreleased = min((study.folder / "history" / "releases").iterdir()), study.history.path(3)
    old_release.write_bytes(b"")
    unreleased.write_bytes(b"{")
    assert "version 2" in run("diagnose", study.folder, tmp_path / "cycles.csv").err
    assert "damaged" in run("history", study.folder).out
    said = run("check", study.folder, status=1).out
    assert old_release.name in said and unreleased.name in said
    run("restore", study.folder, 2)
    assert Study(study.folder).snapshot().number == 4
    assert "Fn >= 300" in (study.folder / "rules" / "burn.before-version-4.txt").read_text(encoding="utf-8")


def test_damage_to_the_release_in_force_never_brings_an_older_one_back(study):
    study.release()
    study.release(add_rule(study.folder, "IF vib >= 0.9 THEN burn is severe").number)
    max((study.folder / "history" / "releases").iterdir()).write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        study.model()
    assert study.model(study.release(2)).version == study.model().version == 2


def test_of_two_clones_releases_the_later_is_in_force_however_many_each_made(study, tmp_path, monkeypatch):
    def release(where, number, day):
        monkeypatch.setattr(
            "knowledge.study.study.Release", partial(Release, time=datetime(2026, 1, day, tzinfo=UTC))
        )
        where.release(number)

    add_rule(study.folder, "IF vib >= 0.9 THEN burn is severe")
    other = Study(shutil.copytree(study.folder, tmp_path / "other"))
    release(study, 2, day=1)
    release(study, 1, day=2)
    release(other, 2, day=3)
    shutil.copytree(other.folder / "history", study.folder / "history", dirs_exist_ok=True)
    assert study.released() == 2
    release(study, 1, day=1)  # A wrong clock does not undo what was released after the merge.
    assert study.released() == 1


def test_a_version_with_problems_is_released_only_by_force(study, run):
    add_rule(study.folder, "IF Fn >= 200 AND Fn <= 100 THEN burn is severe")
    with pytest.raises(InputError, match="can never fire"):
        study.release()
    run("release", study.folder, "--force")
    assert study.released() == 2


def test_half_written_files_are_cleared_away_at_the_next_save(study):
    leftover = study.folder / "history" / "cases" / ".0123456789ab.partial"
    leftover.write_bytes(b"PAR")
    study.release()
    assert not leftover.exists()


def test_format_1_gets_digests_without_being_written_and_is_sealed_at_the_first_save(tmp_path, run):
    kept = shutil.copytree(Path(__file__).parent / "format-1" / "table", tmp_path / "table")
    study, files = Study(kept / "study"), lambda: {p: p.read_bytes() for p in kept.rglob("*") if p.is_file()}
    before = files()
    assert study.in_force().digest in run("diagnose", study.folder, kept / "new.csv").out
    assert files() == before
    add_rule(study.folder, "IF Fn >= 300 THEN burn is severe")
    edit_json(study.history.path(3), '"value": 1', '"value": 9')
    with pytest.raises(InputError, match="was changed"):
        Study(study.folder).model()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_clones_that_both_saved_lose_nothing_and_release_nothing_by_accident(study, run, tmp_path):
    def git(folder, *words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.run(["git", "-C", folder, *who, *words], capture_output=True)

    def commit(folder):
        git(folder, "add", "-A")
        assert git(folder, "commit", "-m", "work").returncode == 0

    ours, theirs = study.folder, tmp_path / "theirs"
    git(ours, "init")
    commit(ours)
    git(tmp_path, "clone", ours, theirs)
    released = add_rule(ours, "IF vib >= 0.9 THEN burn is severe")
    study.release()
    draft = Draft(Study(theirs))
    draft.add("IF Fn >= 300 THEN burn is severe")
    draft.change("R1", "IF Fn >= 165 THEN burn is severe")
    draft.save()
    for seed, folder in enumerate((ours, theirs), 1):
        cycles(10, seed).to_csv(tmp_path / "more.csv", index=False)
        run("add", folder, tmp_path / "more.csv")
        commit(folder)
    git(ours, "pull", "--no-rebase", theirs)
    assert git(ours, "diff", "--name-only", "--diff-filter=U").stdout.split() == [b"rules/burn.rules"]

    assert Study(ours).model().digest == released.digest
    assert "drsa-expert merge" in run("learn", ours, status=2).err
    run("merge", ours)
    text = (ours / "rules" / "burn.rules").read_text(encoding="utf-8")
    assert all(rule in text for rule in ("vib >= 0.9", "Fn >= 300", "R1  IF Fn >= 165")) and "<<<" not in text
    assert len(learn(Study(ours))[0].cases) == 140
    assert Study(ours).history.numbers() == [1, 2, 3, 4, 5] and Study(ours).model().digest == released.digest


def test_where_both_clones_changed_a_rule_nothing_of_either_is_lost(study, run, tmp_path):
    ours, theirs = Draft(study), Draft(Study(shutil.copytree(study.folder, tmp_path / "other")))
    ours.change("R1", "IF Fn >= 165 THEN burn is severe")
    ours.annotate("R2", "Etched")
    theirs.change("R1", "IF Fn >= 155 THEN burn is severe")
    theirs.lock("R2")
    ours.save()
    theirs.save()
    shutil.copytree(theirs.study.folder / "history", study.folder / "history", dirs_exist_ok=True)
    assert "R1 was changed on both sides" in run("merge", study.folder).out
    first, second, added = study.snapshot().books["burn"].entries
    assert {each.rule.conditions[0].value for each in (first, added)} == {155, 165}
    assert (second.note, second.locked) == ("Etched", True)


def test_a_merge_keeps_instructions_for_a_rule_that_both_added_or_that_has_gone(study, run, tmp_path):
    ours, theirs = Draft(study), Draft(Study(shutil.copytree(study.folder, tmp_path / "other")))
    ours.delete("R2")
    ours.add("IF vib >= 9 THEN burn is severe")
    theirs.instruct("R2", "Look at it")
    theirs.add('IF vib >= 9 THEN burn is severe DO "Call the fitter"')
    ours.save(kind="import")
    theirs.save()
    shutil.copytree(theirs.study.folder / "history", study.folder / "history", dirs_exist_ok=True)
    assert "R2 is no longer" in run("merge", study.folder).out
    book = study.snapshot().books["burn"]
    assert "Look at it" in book.note and book.entries[-1].instruction == "Call the fitter"


def test_a_damaged_trial_or_release_is_named_and_fails_no_other_work(study, run):
    study.release()
    (study.folder / "trials").mkdir()
    for path in (study.folder / "trials" / "000001-ab.json", *study.folder.glob("history/releases/*")):
        path.write_text("{")
    assert "No trials" in run("select", study.folder, "--log").out
    assert "damaged" in run("edit", study.folder, "--lock", "R1").err
    assert run("check", study.folder, status=1).out.count("is missing or damaged") == 2


def test_a_faulty_rule_on_the_page_of_what_is_normal_keeps_a_version_from_release(study, run):
    run("edit", study.folder, "--decision", "cycle", "--add", "IF Fn >= 200 AND Fn <= 100 THEN cycle is bad")
    assert "can never fire" in run("check", study.folder, status=1).out
    assert "can never fire" in run("release", study.folder, status=2).err


@pytest.mark.parametrize("part", ["cases", "held-out"])
def test_learning_goes_on_past_a_damaged_part_and_keeps_the_typed_rules(study, run, part):
    add_rule(study.folder, "IF Fn >= 300 THEN burn is severe")
    with (study.folder / "rules" / "burn.rules").open("a", encoding="utf-8") as file:
        file.write("IF vib >= 9 THEN burn is severe\n")
    for path in (study.folder / "history" / part).iterdir():
        path.write_text("broken")
    said = run("learn", study.folder)
    assert "damaged" in said.out + said.err
    assert sum(entry.rule.written for entry in Study(study.folder).snapshot().books["burn"].entries) == 2
    assert Study(study.folder).model().diagnose(HOT).verdict == "stop"


def test_a_restore_says_that_it_replaces_the_versions_of_both_clones(study, run, tmp_path):
    other = shutil.copytree(study.folder, tmp_path / "other")
    add_rule(study.folder, "IF vib >= 0.9 THEN burn is severe")
    add_rule(other, "IF Fn >= 300 THEN burn is severe")
    shutil.copytree(other / "history", study.folder / "history", dirs_exist_ok=True)
    assert "replaces versions 2, 3 of different clones" in run("restore", study.folder, 1).out
    assert "clones" not in run("restore", study.folder, 2).out
