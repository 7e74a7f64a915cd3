import numpy as np
import pandas as pd
import pytest

from features.tables import ReadOptions
from knowledge import InputError, Study, learn
from knowledge.workflows.add import add
from knowledge.workflows.labels import Label, cones, conflicts_of
from knowledge.workflows.learn import current_state
from tests.shop import cycles, make_study


@pytest.fixture
def week(tmp_path):
    def week(frame):
        frame.to_csv(tmp_path / "week.csv", index=False)
        return [tmp_path / "week.csv"]

    return week


@pytest.mark.parametrize("dropped", [[], ["cycle"]], ids=["by id", "by value"])
def test_no_cycle_counts_twice_and_none_is_lost_when_a_file_is_reused(tmp_path, week, dropped):
    old, first, second = (cycles(n, seed).drop(columns=dropped) for n, seed in ((120, 0), (30, 1), (20, 2)))
    study = make_study(tmp_path, old)
    added = add(study, week(pd.concat([old.tail(10), first])))
    assert (added.new, added.measured, added.known) == (30, 0, 10)
    assert add(study, week(first)).new == 0
    assert add(study, week(second)).new == 20
    pd.concat([old, first]).to_csv(tmp_path / "cycles.csv", index=False)
    assert len(learn(study)[0].cases) == 170


@pytest.mark.parametrize("columns", [["cycle", "burn"], ["Fn", "vib", "coolant", "wheel", "burn"]])
def test_a_late_measurement_finds_its_cycle(tmp_path, week, columns):
    frame = cycles() if "cycle" in columns else cycles().drop(columns="cycle")
    study = make_study(tmp_path, frame.assign(burn=frame.burn.where(frame.index < 100)))
    assert len(study.snapshot().problems["burn"].rows) == 100
    added = add(study, week(frame.tail(20)[columns]))
    assert (added.new, added.measured) == (0, 20)
    assert added.score.overall.measured == 20
    assert len(learn(study)[0].problems["burn"].rows) == 120


def test_a_known_cycle_with_one_other_input_is_refused(study, week):
    with pytest.raises(InputError, match="already has a cycle `0000` with much the same inputs, where `Fn`"):
        add(study, week(cycles().head(5).assign(Fn=1.0)))
    with pytest.raises(InputError, match="no cycle `1000`"):
        add(study, week(cycles(5, seed=1)[["cycle", "burn"]]))
    assert not (study.folder / "added").exists()


def test_add_shows_which_rules_no_longer_hold_and_diff_what_learning_made_of_it(study, week, run):
    said = run("add", study.folder, *week(cycles(60, seed=1))).out
    assert "60 new cycles" in said and "holds" in said and "no longer" not in said
    run("check", study.folder)
    softer_steel = cycles(200, seed=2).assign(Fn=lambda f: f.Fn - 35)
    assert "no longer holds" in run("add", study.folder, *week(softer_steel)).out
    assert "newest cycles" in run("check", study.folder, status=1).out
    run("learn", study.folder)
    said = run("diff", study.folder).out
    assert "120 → 380 cycles" in said and "change verdict" in said


def test_a_label_is_corrected_or_excluded_without_touching_the_data(study, tmp_path):
    data, problem = (tmp_path / "cycles.csv").read_bytes(), study.snapshot().problems["burn"]
    Label.corrected(problem, "0003", "slight", "etched again").write(study)
    Label.corrected(problem, "0003", "severe", "and again").write(study)
    Label.corrected(problem, "0004", None, "probe was loose").write(study)
    ranks = learn(study)[0].problems["burn"].all_ranks
    assert ranks[3:5].tolist() == [0, -1] and (tmp_path / "cycles.csv").read_bytes() == data
    Label("burn", "0004").write(study)
    assert [c.note for c in study.settings().corrections] == ["and again"]


def test_a_correction_by_row_number_notices_that_rows_have_moved(tmp_path):
    frame = cycles().drop(columns="cycle")
    study = make_study(tmp_path, frame)
    Label.corrected(study.snapshot().problems["burn"], "4", "severe").write(study)
    frame.tail(-1).to_csv(tmp_path / "cycles.csv", index=False)
    with pytest.raises(InputError, match="corrects cycle `4`"):
        current_state(study)


def test_a_wrong_label_is_the_one_to_measure_again(tmp_path, run):
    frame = cycles().drop(columns=["vib", "coolant"]).sort_values("Fn").iloc[::4].reset_index(drop=True)
    frame["burn"] = pd.cut(frame.Fn, [0, 140, 160, 999], labels=["none", "slight", "severe"]).astype(str)
    frame.loc[2, "burn"] = "severe"
    study = make_study(tmp_path, frame, preferences={"Fn": "cost"})
    problem = study.snapshot().problems["burn"]
    found = conflicts_of(problem)
    assert (found.remeasure, found.exact) == ([2], True)
    assert cones(problem, frame.cycle[2])[0] == list(frame.cycle[:2])
    assert frame.cycle[2] in run("conflicts", study.folder).out


@pytest.mark.parametrize("dropped", [[], ["cycle"]], ids=["by id", "by value"])
def test_a_table_saved_again_by_a_spreadsheet_adds_nothing(tmp_path, week, dropped):
    frame = cycles().assign(vib=lambda f: f.vib / 7)
    study = make_study(tmp_path, frame.drop(columns=dropped))
    again = frame.assign(cycle=frame.cycle.astype(int), vib=frame.vib.round(11)).drop(columns=dropped)
    added = add(study, week(again.assign(coolant=frame.coolant.str.upper())))
    assert (added.new, added.measured, added.known) == (0, 0, 120)


def test_the_data_file_has_the_last_word_on_a_cycle_that_was_added_as_new(study, week, tmp_path):
    fresh, again = (
        cycles(5, seed=1).assign(burn="none"),
        cycles().query("burn == 'none'").head(1).assign(burn="severe"),
    )
    add(study, week(pd.concat([fresh, again])), replace_labels=True)
    pd.concat([cycles().assign(burn="slight"), fresh.assign(burn="slight", Fn=99.0)]).to_csv(
        tmp_path / "cycles.csv", index=False
    )
    assert current_state(study).snapshot.cases.frame.burn.value_counts().to_dict() == {
        "slight": 124,
        "severe": 1,
    }


def test_an_added_column_keeps_its_files_decimal_mark(tmp_path):
    study = make_study(tmp_path, cycles().assign(speed=range(1000, 1120)), roles={"speed": "ignored"})
    cycles(3, seed=1).assign(speed="1.100").to_csv(tmp_path / "week.csv", sep=";", decimal=",", index=False)
    add(study, [tmp_path / "week.csv"], options=ReadOptions(decimal=","))
    study.set(("columns", "speed"), {"role": "feature"})
    assert current_state(study).snapshot.cases.column("speed")[-3:].tolist() == [1100] * 3


def test_added_recordings_outlive_their_folder_until_the_recipe_changes(tmp_path, run):
    for folder, seed in (("old", 0), ("inbox", 1)):
        for number, force in enumerate(cycles(8, seed).Fn):
            path = tmp_path / folder / ("bad" if number % 2 else "good") / f"{seed}-{number}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            pd.DataFrame({"Fn": force + np.sin(np.arange(60))}).to_csv(path, index=False)
    options = "--rate 10 --decision state=bad,good"
    run("init", tmp_path / "study", "--data", tmp_path / "old", *options.split())
    study = Study(tmp_path / "study")
    assert add(study, [tmp_path / "inbox"]).new == 8
    study.set(("recordings", "formulas"), {"twice": "2 * Fn_mean"})
    assert not np.isnan(current_state(study).snapshot.cases.column("twice")).any()
    (tmp_path / "inbox" / "bad" / "1-1.csv").unlink()
    with pytest.raises(InputError, match=r"000001-\w+\.parquet.*no longer in"):
        current_state(study)
    study.set(("recordings", "formulas"), {"twice": None})
    study.set(("data",), {"code_page": "cp1250"})
    assert len(current_state(study).snapshot.cases) == 16


def test_labels_under_another_heading_are_pointed_out_and_can_be_added_after_all(study, tmp_path, run):
    week, path = cycles(5, seed=3), tmp_path / "week.csv"
    week.rename(columns={"burn": "burn class"}).to_csv(path, index=False)
    said = " ".join(run("add", study.folder, path).err.split())
    assert "has no column `burn`" in said
    assert "Not read: `burn class`." in said
    week.to_csv(path, index=False)
    assert "0 new cycles, 5 newly measured" in run("add", study.folder, path).out
