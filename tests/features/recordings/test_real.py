import numpy as np
import pytest

from features.recordings import learning_table
from features.recordings.extraction import load_signals
from tests.features.recordings.plain import diagnosed, drafted, ids

LABELS = ["cooler", "valve", "leak", "accumulator", "unsteady"]


def test_hydraulic_recordings(shared):
    folder = shared / "signals/hydraulic"
    recipe = drafted(folder, sheet=folder / "profile.txt", sheet_columns=LABELS, rates={"": 1})
    assert drafted(folder).channels.keys() == recipe.channels.keys()
    learned = learning_table(recipe, folder.parent)
    frame = learned.table.cells.to_pandas()
    assert (len(frame), len(recipe.channels), learned.table.errors) == (2205, 7, {})
    assert len({row for row, _ in learned.table.notes}) < 10
    assert frame.PS1_mean[0] == pytest.approx(160.673, abs=1e-3)


def test_ballscrew_recordings(shared):
    folder = shared / "signals/ballscrew"
    recipe = drafted(folder, sheet=folder / "labels.csv", rates={"": 50}, channels=["x", "y", "z"])
    learned = learning_table(recipe, folder.parent)
    assert (len(learned.table), learned.remarks) == (60, [])
    assert list(learned.table.text("folder")) == list(learned.table.text("condition"))
    path = folder / "good/log1-5000-1.txt"
    alone = diagnosed(recipe, [path], learned.baseline)
    assert ids(alone) == ["good/log1-5000-1"]
    assert alone.numbers("y_mean")[0] == pytest.approx(np.loadtxt(path, delimiter=",")[:, 1].mean())


# File: channels, then the last one's name, rate, unit, length and first sample.
LABVIEW = {
    "short.lvm": (2, "Response_Trigger", 25_600, "m/s^2", 10, 1.204792),
    "short_new_line_end.lvm": (2, "Response_Trigger", 25_600, "m/s^2", 10, 1.204792),
    "long_single_header_multi_ch.lvm": (3, "m_2", 1023.54, "m/s^2", 16_384, 0.24444),
    "multi_time_column.lvm": (2, "Acceleration", 51_200, "g", 3, 0.532608),
    "no_decimal_separator.lvm": (3, "az", 4000, "g", 4, 0.021503),
    "with_comments.lvm": (3, "Volume", 0.822768, "ml", 9, 0),
    "with_empty_fields.lvm": (3, "Dev0_Ai0_1", 1000, "", 7, -0.011923),
    "NC4_BJD_SCurve_2024_05_30_14_17_12-Ch0-50kHz.tdms": (1, "Ch0_50kHz", 50_000, "", 123_168, 77862394),
}


@pytest.mark.parametrize("name", LABVIEW)
def test_labview_files(shared, name):
    path = shared / "formats/labview" / name
    recipe = drafted(path, rates={})
    assert bool(recipe.blanks()) == (path.suffix == ".tdms")
    recipe = drafted(path, rates={"": 50_000}) if recipe.blanks() else recipe
    channels = load_signals(recipe, path.parent, path.stem).channels
    key, last = list(channels.items())[-1]
    assert (len(channels), key, last.rate, last.unit, len(last.values), last.values[0]) == LABVIEW[name]
    assert learning_table(recipe, path.parent).remarks == []
