"""Parts may interleave in a long log, and a part of a cycle is never judged as a whole one."""

import numpy as np
import pandas as pd
import pytest

from features.recordings import Baseline, learning_table, plan_jobs, run_job
from tests.features.recordings.plain import diagnosed, drafted, ids, learned, logged, stamps

PARTS = range(1, 7)
MEANS = [logged(part).Fn.mean() for part in PARTS]


def in_turns(rows_at_once):
    """Two stations, whose parts 1 and 2, 3 and 4, 5 and 6 take turns in the log. Each has its own time."""
    log = pd.concat([logged(part).assign(part=part) for part in PARTS])
    order = np.lexsort([log.part, log.index // rows_at_once, (log.part - 1) // 2])
    return log.iloc[order].reset_index(drop=True).rename(columns={"time": "t [s]"})


CLOCKS = {
    "each part's": lambda log: log,
    "the log's": lambda log: log.assign(**{"t [s]": log.index / 1000}),
    "none": lambda log: log.drop(columns="t [s]"),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("rows_at_once", [1, 30, 200])
def test_interleaved_parts_are_whole(tmp_path, rows_at_once, clock):
    log = CLOCKS[clock](in_turns(rows_at_once))
    log[:1000].to_csv(tmp_path / "log1.csv", index=False)
    log[1000:].to_csv(tmp_path / "log2.csv", index=False)
    _, found = learned(tmp_path, rates={"": 1000} if clock == "none" else {})
    assert (ids(found.table), found.remarks) == (list("123456"), [])
    assert found.table.numbers("Fn_mean") == pytest.approx(MEANS)


def visits(*pieces):
    return pd.concat([logged(part)[start:stop].assign(part=part) for part, start, stop in pieces])


def test_cycles_come_in_the_order_in_which_they_end(tmp_path):
    log = visits((1, 0, 380), (2, 0, 400), (3, 0, 400), (1, 380, 400))
    log.assign(time=stamps(np.arange(1200) / 1000)).to_csv(tmp_path / "log.csv", index=False)
    table = learned(tmp_path)[1].table
    assert ids(table) == ["2", "3", "1"]
    assert table.numbers("Fn_mean")[2] == pytest.approx(MEANS[0])
    assert table.text("recorded_at")[0] == "2026-03-02T06:00:00.380"


def test_a_key_that_is_used_again_is_not_joined(tmp_path):
    visits(*((part, 0, 400) for part in (1, 2, 3, 4, 1))).drop(columns="time").to_csv(tmp_path / "log.csv")
    table = diagnosed(drafted(tmp_path), [tmp_path])
    assert (ids(table), list(table.errors)) == (["2", "3", "4", "1"], [3])


def test_rows_lost_from_one_of_two_alternating_parts_are_a_gap(tmp_path):
    log = in_turns(1)
    log.to_csv(tmp_path / "log.csv", index=False)
    recipe = drafted(tmp_path, rates={})
    log.drop(range(100, 200, 2)).to_csv(tmp_path / "log.csv", index=False)
    table = diagnosed(recipe, [tmp_path])
    assert list(table.errors) == [0]
    assert "a gap in time" in table.errors[0]


@pytest.mark.parametrize("missing", [20, 200])
def test_a_cycle_that_the_log_cuts_off_is_not_passed(tmp_path, missing):
    in_turns(400).to_csv(tmp_path / "log.csv", index=False)
    recipe, found = learned(tmp_path)
    in_turns(400)[missing:-missing].to_csv(tmp_path / "log.csv", index=False)
    table = diagnosed(recipe, [tmp_path], found.baseline)
    assert {*table.errors, *(row for row, _ in table.notes)} == {0, 5}


def test_an_unreadable_file_spoils_the_cycle_that_runs_through_it(tmp_path):
    log = CLOCKS["none"](in_turns(400))
    log[:500].to_csv(tmp_path / "log1.csv", index=False)
    log[520:].to_csv(tmp_path / "log3.csv", index=False)
    recipe = drafted(tmp_path)
    (tmp_path / "log2.csv").write_text("")
    table = diagnosed(recipe, [tmp_path])
    assert [ids(table)[row] for row in table.errors] == ["log2", "2"]


def test_values_on_change_hold_into_the_next_cycle(tmp_path):
    held = in_turns(400).assign(**{"t [s]": np.arange(2400) / 1000})
    changed = np.random.default_rng(0).random((2400, 2)) < 0.4
    changed[[0, -1]] = True
    rows = held.assign(part=held.part[::400])
    rows[["Fn", "vib"]] = rows[["Fn", "vib"]].where(changed)
    rows.dropna(how="all", subset=["Fn", "vib", "part"]).to_csv(tmp_path / "log.csv", index=False)
    table = learned(tmp_path)[1].table
    assert table.numbers("Fn_mean") == pytest.approx(rows.Fn.ffill().groupby(held.part).mean().to_numpy())


def test_a_time_stamp_and_a_sheet_s_column_reach_a_new_cycle_s_row(tmp_path):
    log = in_turns(400)
    log.assign(**{"t [s]": 1772431200 + log.index / 1000}).to_csv(tmp_path / "log.csv", index=False)
    recipe = drafted(tmp_path / "log.csv", rates={})
    (tmp_path / "sheet.csv").write_text("cycle,Wheel\n2.0,B\n01,A\n")
    (job,) = plan_jobs(
        recipe, [tmp_path / "log.csv"], tmp_path / "sheet.csv", carried=["wheel", recipe.stamp]
    )
    table = run_job(job, recipe, ["Fn_mean"], Baseline())
    assert list(table.text("wheel")[:3]) == ["A", "B", ""]
    assert list(table.text(recipe.stamp)) == list(learning_table(recipe, tmp_path).table.text(recipe.stamp))


@pytest.mark.parametrize(("rows_at_once", "open_ones"), [(400, ["6"]), (30, ["5", "6"])])
def test_the_cycles_at_a_log_s_end_may_go_on(tmp_path, rows_at_once, open_ones):
    in_turns(rows_at_once).to_csv(tmp_path / "log.csv", index=False)
    jobs = plan_jobs(drafted(tmp_path, rates={}), [tmp_path])
    assert [cycle.id for job in jobs for cycle in job.cycles if cycle.may_go_on] == open_ones
