"""Logs and state files that 0.2.0 wrote, for the first 41 cycles of `new.csv` and for two recordings."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from knowledge import Study
from tests.knowledge.batch.line import logged, read

OLD = Path(__file__).parents[2] / "study"


@pytest.fixture
def lives(tmp_path):
    return Path(shutil.copytree(OLD / "format-2" / "lives", tmp_path / "old"))


def assert_goes_on(rows, lives):
    """The stop holds, and the life's age and the gauge's correction are kept."""
    expected = pd.read_csv(lives / "verdicts.csv")[41:43]
    assert rows["verdict"].tolist() == ["stop", "stop"] and rows["age"].astype(float).tolist() == [42, 43]
    assert rows["size"].astype(float).tolist() == pytest.approx(expected["size"].tolist(), abs=0.05)


def test_an_old_log_goes_on_where_it_ended(watch, folder, lives):
    shutil.copyfile(lives / "log.jsonl", folder / "verdicts.jsonl")
    for count in (42, 43):
        (folder / "rows.csv").write_text(
            "".join((lives / "new.csv").read_text().splitlines(True)[: count + 1])
        )
        assert len(watch(study=Study(lives / "study"), settings=None)) == count
    lines = pd.DataFrame(map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines()[41:]))
    assert_goes_on(lines, lives)
    assert lines["held"].all()


def test_a_table_of_an_old_log_is_known_after_it_is_rotated(watch, folder, lives):
    shutil.copyfile(lives / "log.jsonl", folder / "verdicts.jsonl")
    (folder / "rows.1.csv").write_text("".join((lives / "new.csv").read_text().splitlines(True)[:44]))
    assert watch(study=Study(lives / "study"), settings=None)[40:] == [f"p1-{n} stop" for n in (40, 41, 42)]


class TestRecordings:
    @pytest.fixture
    def folder(self, tmp_path):
        """Named as it was when the log was written, since that is in the ids."""
        return (
            shutil.copytree(OLD / "format-1" / "recordings", tmp_path / "rec", copy_function=shutil.copy)
            / "new"
        )

    def test_an_old_log_knows_them(self, watch, folder):
        shutil.copyfile(folder.parent / "log.jsonl", folder / "verdicts.jsonl")
        (folder / "n2.csv").write_bytes((folder / "n0.csv").read_bytes())
        assert len(watch(study=Study(folder.parent / "study"), settings=None)) == 3
        # A decision may have the name under which old logs kept their memory.
        assert logged(folder, ["state"]) == ["calm", "chatter", "calm"]


def test_an_old_state_file_goes_on_where_it_ended(run, lives):
    pd.read_csv(lives / "new.csv")[41:43].to_csv(lives / "next.csv", index=False)
    result = run("diagnose", lives / "study", lives / "next.csv", "--state", lives / "state.json")
    assert_goes_on(read(result.out), lives)
