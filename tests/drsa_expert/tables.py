"""Tables for the engine's tests."""

import numpy as np
from hypothesis import strategies as st

from drsa_expert.attributes import Attribute
from drsa_expert.table import DecisionTable

PREFERENCES = ["gain", "cost", "unknown", "nominal"]


def make_table(values, ranks, preferences, n_classes=None, ordered=True):
    attributes = tuple(Attribute(f"a{column}", preference) for column, preference in enumerate(preferences))
    values = np.array(values, float).reshape(len(ranks), len(attributes))
    return DecisionTable(attributes, values, np.array(ranks, int), n_classes or max(ranks) + 1, ordered)


def random_table(seed, rows, preferences, levels=4, missing=0.0, n_classes=3, ordered=True, noise=1.0):
    """Few levels make ties and duplicates; the class loosely follows the first two columns."""
    random = np.random.default_rng(seed)
    values = random.integers(levels, size=(rows, len(preferences))) / 2 - 1
    score = values[:, :2].sum(axis=1) + random.normal(size=rows) * noise * levels / 4
    ranks = np.digitize(score, np.quantile(score, np.sort(random.uniform(0.1, 0.9, n_classes - 1))))
    values[random.random(values.shape) < missing] = np.nan
    return make_table(values, ranks, preferences, n_classes, ordered)


def tables(max_rows=24, missing=(0.0, 0.0, 0.15, 0.6)):
    return st.builds(
        random_table,
        seed=st.integers(0, 2**32),
        rows=st.sampled_from([max_rows, max_rows - 3, max_rows // 2, 3, 1]),
        preferences=st.lists(st.sampled_from([*PREFERENCES, "gain"]), min_size=1, max_size=5),
        levels=st.sampled_from([4, 2, 9]),
        missing=st.sampled_from(missing),
        n_classes=st.integers(2, 4),
        ordered=st.sampled_from([True, True, True, False]),
    )


def burns(rows=200, noise=0.0, limits=(130, 100), seed=0):
    """Simulated cycles with three classes, which worsen as a0 passes each limit; a1 has no effect."""
    random = np.random.default_rng(seed)
    values = random.uniform(40, 160, (rows, 2)).round(1)
    ranks = np.digitize(values[:, 0] + noise * random.normal(size=rows), limits)
    return make_table(values, ranks, ["cost", "cost"], n_classes=3)
