import numpy as np
import pytest

from predictor import Ensemble
from predictor.network import Boxes
from predictor.training import boxes as boxes_module
from predictor.training.boxes import BoxRows, Mix, choose_mix, grow_boxes
from tests.predictor.plain import quick, regime_table, walk


def leaves(tree):
    return np.isnan(tree.cut).sum()


def fit_of(boxes, x):
    return np.array(
        [sum(walk(boxes, root, row) for root in boxes.roots.flat) for row in x.astype(np.float32)]
    )


def test_a_box_weighs_the_mean_of_its_rows_and_holds_at_least_two():
    x, y = regime_table(300)
    tree = boxes_module.grow_tree(x, y, 4, np.random.default_rng(0))
    weights, box, sizes = np.unique(fit_of(tree, x), return_inverse=True, return_counts=True)
    assert len(weights) == leaves(tree) > 50
    assert sizes.min() >= 2
    np.testing.assert_allclose(weights, np.bincount(box, y) / sizes)


def test_a_tree_stops_at_its_limit_of_leaves():
    x, y = regime_table(6000)
    assert leaves(boxes_module.grow_tree(x, y, 4, np.random.default_rng(0))) == boxes_module.MAX_LEAVES


@pytest.mark.parametrize(("smooth_part", "expected"), [("all", (1, 0)), ("slope", (1, 1)), ("wrong", (0, 0))])
def test_the_mix_follows_what_the_smooth_neurons_can_do(smooth_part, expected):
    x, steps = regime_table(1200)
    slope = x.sum(axis=1) * (smooth_part != "wrong")
    y = steps + slope
    fit = {"all": y, "slope": slope, "wrong": np.random.default_rng(1).normal(0, 3, 1200)}[smooth_part]
    halves = tuple(BoxRows(x[rows], y[rows], fit[rows]) for rows in (slice(800), slice(800, None)))
    assert choose_mix([halves], 1.5, np.random.default_rng(0)) == Mix(*expected)


@pytest.mark.parametrize("trees", [1, 5])
@pytest.mark.parametrize("mix", [Mix(1, 0), Mix(0.8, 1), Mix(0.2, 0.2), Mix(0, 0)])
def test_no_share_of_the_level_is_lost_in_any_mix(mix, trees):
    x = regime_table(20)[0]
    rows = BoxRows(x, np.full(20, 7.0), np.full(20, 7.0))
    boxes = Boxes.join(list(grow_boxes(rows, mix, trees, 1.0, np.random.default_rng(0))), 1, 1)
    assert boxes.roots.shape == (1, 1, trees)
    np.testing.assert_allclose(mix.smooth * 7 + fit_of(boxes, x), 7)


@pytest.fixture(scope="module")
def sharp_and_smooth():
    x, steps = regime_table(1500)
    y = np.column_stack([steps, x.sum(axis=1)])
    return x[500:], y[500:], quick().fit(x[:500], y[:500]), quick(n_trees=0).fit(x[:500], y[:500])


def test_boxes_sharpen_one_output_and_leave_the_other_smooth(sharp_and_smooth):
    x, y, *models = sharp_and_smooth
    mixed, smooth = (np.abs(model.predict(x) - y).mean(axis=0) for model in models)
    assert mixed[0] < smooth[0] / 2
    assert mixed[1] < 1.1 * smooth[1]


@pytest.mark.parametrize("rows", [1, 4, 300])
def test_the_same_bits_come_compiled_or_not(sharp_and_smooth, rows):
    x, _, *models = sharp_and_smooth
    x = x[:rows].copy()
    x[::3, 1], x[::5, 0] = np.nan, 1.9
    for networks in (model.model_.networks for model in models):
        np.testing.assert_array_equal(networks.ramp_answers(x), networks.answers(x))


def test_a_model_without_boxes_is_stored_too(sharp_and_smooth):
    x, _, _, model = sharp_and_smooth
    stored = Ensemble.from_arrays(*model.model_.to_arrays())
    np.testing.assert_array_equal(stored.forecast(x).value, model.predict(x))


@pytest.mark.parametrize(
    ("name", "value"), [("box_child", 0), ("box_child", 2**32 - 1), ("box_column", 8), ("box_roots", 10**7)]
)
def test_a_tree_that_loops_or_leaves_the_arrays_is_refused(sharp_and_smooth, name, value):
    meta, arrays = sharp_and_smooth[2].model_.to_arrays()
    damaged = arrays[name].copy()
    damaged.flat[1] = value
    with pytest.raises(ValueError, match="leads nowhere"):
        Ensemble.from_arrays(meta, arrays | {name: damaged})
