import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd

from knowledge import Draft, learn
from knowledge.batch import diagnose_files, write_results
from knowledge.policy.inputs import InputValues
from knowledge.reports.batch import BINS, Timeline
from knowledge.reports.drift import Sample, find_drift
from knowledge.reports.summary import Chunk
from tests.shop import cycles, make_study


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def report(study, frame, folder, model=None):
    frame.to_parquet(folder / "in.parquet")
    model = model or study.model()
    write_results(model, diagnose_files(model, [folder / "in.parquet"]), folder / "out.html", "line <4>")
    return Page(folder / "out.html")


def test_the_page_has_every_part_and_needs_nothing_else(table_study, tmp_path):
    frame = cycles(60, 1).assign(vib=lambda frame: frame["vib"] + 0.3)
    frame.loc[0, ["cycle", "Fn", "coolant"]] = ["<script>alert(1)</script>", 179, "<img src=x>"]
    page = report(table_study, frame, tmp_path)
    for part in (
        "line <4>: 60 cycles",
        "burn is severe",
        "tolerance -0.025 to 0",
        "vib",
        "IF Fn >=",
        "version 1",
    ):
        assert part in page.text
    assert "<script>alert(1)</script>" in page.text and "<img src=x>" in page.text
    assert "script" not in page.tags and all(link.startswith(("#", "data:")) for link in page.links)
    assert sum(link.startswith("data:") for link in page.links) == 2
    assert re.search(r"vib\s*\d+ % are above", page.text) and "simulated data" not in page.text


def test_a_simulated_study_says_so(table_study, tmp_path):
    model = table_study.model()
    model.settings = model.settings.model_copy(update={"simulated": True})
    assert "learned from simulated data" in report(table_study, cycles(1, 1), tmp_path, model).text


def test_a_batch_of_errors_alone_gives_a_page(table_study, tmp_path):
    assert "300 flagged" in report(table_study, cycles(300, 1).assign(Fn="broken"), tmp_path).text


def test_a_long_batch_gives_a_small_page_that_shows_a_rare_cause(table_study, tmp_path):
    frame = cycles(40_000, 1)
    frame.loc[39_990, ["cycle", "Fn", "coolant"]] = ["the rare one", 100, "water"]
    assert "the rare one" in report(table_study, frame, tmp_path).text
    assert (tmp_path / "out.html").stat().st_size < 400_000


def test_bins_keep_counts_and_extremes_for_any_chunks(table_study):
    rng = np.random.default_rng(0)
    value = rng.normal(size=3_001)
    rows = pd.DataFrame({"verdict": rng.choice(["ok", "stop"], 3_001), "diameter": value})
    rows = rows.assign(diameter_low=value - 1, diameter_high=value + 1)
    timeline = Timeline(table_study.model().settings)
    for start in range(0, len(rows), 700):
        timeline.add(Chunk(rows[start : start + 700], None))
    bins = rows.groupby(rows.index // timeline.width)
    assert BINS / 2 < len(bins) <= BINS
    (strip,), (interval, extremes, mean, *_) = (each.blocks[0].layers for each in timeline.sections())
    np.testing.assert_array_equal(strip.counts[:, 2], bins["verdict"].agg(lambda v: (v == "stop").sum()))
    plain = [bins.diameter_low.min(), bins.diameter.min(), bins.diameter.max(), bins.diameter_high.max()]
    np.testing.assert_array_equal([interval.low, extremes.low, extremes.high, interval.high], plain)
    np.testing.assert_allclose(mean.y, bins.diameter.mean())


def test_drift_is_found_where_it_is_and_not_elsewhere(table_study):
    inputs = table_study.model().inputs

    def drifted(frame):
        sample, coded = Sample(inputs), frame.assign(coolant=frame["coolant"] == inputs.levels[-1][1])
        sample.add(InputValues(coded[inputs.names].to_numpy(float)))
        return [drift.name for drift in find_drift(inputs, sample.values)]

    assert not any(drifted(cycles(count, seed)) for count in (1, 20, 9_000) for seed in range(1, 8))
    fresh = cycles(9_000, 1)
    assert drifted(fresh.assign(Fn=fresh["Fn"] - 30)) == ["Fn"]
    assert drifted(fresh.assign(Fn=fresh["Fn"].where(fresh.index < 8_200, 200))) == ["Fn"]
    assert drifted(fresh.assign(coolant="oil")) == ["coolant"]
    assert drifted(fresh.assign(vib=fresh["vib"].where(fresh.index % 2 == 0))) == ["vib"]


def test_inputs_that_are_missing_together_share_one_row_of_the_drift_table(table_study, tmp_path):
    frame = cycles(200, 1)
    frame.loc[::2, ["Fn", "vib"]] = np.nan
    text = report(table_study, frame, tmp_path).text
    assert text.count("50 % are missing") == 1 and "So is vib, on the same cycles" in text


def test_the_report_has_the_worst_machine_first_with_plain_names_and_instructions(tmp_path):
    def on_machines(frame):
        return frame.assign(machine=np.where(frame.index % 2, "M1", "M2"))

    study = make_study(tmp_path, on_machines(cycles()), per=("machine",), learned=False)
    study.set(("columns", "Fn"), {"label": "grinding force"})
    learn(study)
    draft = Draft(study)
    draft.add('IF Fn >= 190 THEN burn is severe DO "Dress the wheel"')
    draft.save()
    new = on_machines(cycles(40, 1))
    text = report(study, new.assign(Fn=new["Fn"] + 80 * (new["machine"] == "M2")), tmp_path).text
    assert re.search(r"By machine, the worst first.*?M2\s*20.*?M1\s*20", text)
    assert re.search(r"grinding force \d+", text) and "Do: Dress the wheel" in text


def test_a_notice_that_comes_again_is_listed_once_with_its_cycles(table_study, tmp_path):
    frame = cycles(100, 1)
    frame.loc[[10, 50, 90], "Fn"] = 9999
    text = report(table_study, frame, tmp_path).text
    notices = text[text.index("Notices") : text.index("A notice is for")]
    assert notices.count("Fn 9999") == 1 and ", ".join(map(str, frame.cycle[[10, 50, 90]])) in notices


def test_an_explanation_does_not_repeat_its_reason_as_a_notice(table_study, tmp_path, run):
    frame = cycles(1, 1).assign(Fn=-9999)
    frame.to_csv(tmp_path / "one.csv", index=False)
    said = run("diagnose", table_study.folder, tmp_path / "one.csv", "--explain", frame.cycle[0]).out
    assert said.count("is far outside") == 1
