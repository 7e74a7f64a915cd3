"""Simulated tables for the tests of compact induction."""

import numpy as np
from hypothesis import strategies as st

from drsa_expert.attributes import Attribute
from drsa_expert.compact.weighted import PageOptions, induce_weighted
from drsa_expert.induction import induce_page
from drsa_expert.table import DecisionTable

LEVELS = ("low", "medium", "high", "top")


def weighted_page(table, derive=False, **options):
    return induce_page(table, [], method="weighted", derive=derive, **options).base


def continued_page(table, start, admit=None):
    """Without the comparison with a fresh page that `induce_page` makes."""
    return induce_weighted(
        table, PageOptions((), admit, None, np.ones(table.n_classes)), lambda _: None, start
    )


def numeric(values, ranks, preference="unknown", **more):
    attributes = tuple(Attribute(f"x{column}", preference) for column in range(values.shape[1]))
    ranks = np.asarray(ranks, np.int64)
    return DecisionTable(attributes, values, ranks, **{"n_classes": int(ranks.max()) + 1, **more})


def graded(rows=400, columns=6, noise=0.5, seed=0):
    """Three classes, the worst one rare, from the sum of three columns."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns))
    score = values[:, :3].sum(axis=1) + noise * random.normal(size=rows)
    return numeric(values, np.digitize(score, [-2.2, -0.5]))


@st.composite
def mixed(draw, ordered=True):
    """Every kind of column, with ties, missing values, groups and empty classes. The classes heed no preference."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, n_classes = draw(st.sampled_from([1, 4, 12, 40, 90, 400])), draw(st.integers(2, 5))
    preferences = st.sampled_from(["gain", "cost", "unknown", "nominal"])
    kinds = draw(st.lists(st.tuples(preferences, st.booleans()), min_size=1, max_size=6))
    attributes = tuple(
        Attribute(f"x{i}", kind, LEVELS if text else ()) for i, (kind, text) in enumerate(kinds)
    )
    values = random.integers(len(LEVELS), size=(rows, len(kinds))).astype(float)
    score = values @ random.normal(size=len(kinds)) + random.normal(size=rows) * draw(st.sampled_from([0, 1]))
    for column, (kind, text) in enumerate(kinds):
        if not text and kind != "nominal":
            values[:, column] += random.normal(-2, 0.3, rows).round(draw(st.integers(0, 4)))
    values[random.random(values.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    ranks = np.digitize(score, np.quantile(score, np.sort(random.random(n_classes - 1))))
    groups = random.integers(5, size=rows) if draw(st.booleans()) else None
    return DecisionTable(attributes, values, ranks, n_classes, ordered, groups)


any_table = st.booleans().flatmap(mixed)
