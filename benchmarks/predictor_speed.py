"""Speed of the predictor on simulated tables, with the textbook `pinv` loop timed in the same run."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from common import best_time
from threadpoolctl import threadpool_limits

from predictor import BaggedGAELM


def simulated(rows, columns):
    """Sensors that mix five hidden causes, and two smooth nonlinear outputs of those causes."""
    rng = np.random.default_rng(0)
    causes = rng.uniform(-1, 1, (rows, 5))
    x = causes @ rng.standard_normal((5, columns)) + 0.02 * rng.standard_normal((rows, columns))
    a, b, c, d, e = causes.T
    y = np.column_stack([np.sin(2 * a) + b * c, d**2 + np.tanh(a + e)])
    return x, y + 0.02 * rng.standard_normal(y.shape)


def textbook_fit_seconds(fits=200):
    """One chromosome of the paper: 150 neurons on 600 × 5 by pseudo-inverse, scored on 200 rows."""
    rng = np.random.default_rng(0)
    x, y = rng.random((800, 5)), rng.random((800, 2))

    def loop():
        for _ in range(fits):
            hidden = 1 / (1 + np.exp(-(x @ rng.uniform(-1, 1, (5, 150)) + rng.uniform(-1, 1, 150))))
            np.square(hidden[600:] @ (np.linalg.pinv(hidden[:600]) @ y[:600]) - y[600:]).mean()

    with threadpool_limits(1):
        return best_time(loop, 2) / fits


def timed_fit(label, model, rows, columns, groups=None):
    x, y = simulated(rows + 1000, columns)
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(x[:rows], y[:rows], groups)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    score = model.score(x[rows:], y[rows:])
    print(f"{label}, {rows:,} x {columns}: {seconds:.2f} s ({cpu:.2f} s of CPU), held-out R2 {score:.3f}")
    return seconds


def prediction():
    x, y = simulated(300_000, 39)
    table = pd.DataFrame(x[:1000]).add_prefix("sensor ")
    model = BaggedGAELM(random_state=0).fit(table, y[:1000])
    forecast = partial(model.model_.forecast, low=-1, high=1)
    print(
        f"one cycle, predict on a DataFrame: {best_time(partial(model.predict, table[:1]), 200) * 1e3:.2f} ms"
    )
    print(f"one cycle, forecast: {best_time(partial(forecast, x[:1]), 200) * 1e3:.2f} ms")
    print(f"forecast on 39 inputs, one thread: {len(x) / best_time(partial(forecast, x)):,.0f} rows/s")


def main():
    for genes in ("scales", "weights"):  # compile
        BaggedGAELM(n_learners=1, genes=genes).fit(*simulated(3000, 3))
    textbook = textbook_fit_seconds() * 25 * 100 * 40
    print(f"textbook loop, scaled to 100,000 fits: {textbook:.0f} s")
    published = timed_fit("published", BaggedGAELM.published(random_state=0), 1000, 22)
    print(f"published is {textbook / published:.0f} times faster")
    timed_fit("default", BaggedGAELM(random_state=0), 78, 39, np.arange(78) // 10)
    timed_fit("default", BaggedGAELM(random_state=0), 1000, 22)
    timed_fit("without boxes", BaggedGAELM(random_state=0, n_trees=0), 1000, 22)
    prediction()
    tracemalloc.start()
    timed_fit("default, tracing memory", BaggedGAELM(random_state=0), 100_000, 39)
    print(f"peak allocated, table included: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
