"""Time and peak memory of the pairwise work on long simulated tables, each job in a process of its own."""

import sys
import time

import numpy as np
import psutil

from drsa_expert import limits
from drsa_expert.attributes import Attribute
from drsa_expert.classic import induce_classic
from drsa_expert.conflicts import find_conflicts
from drsa_expert.core.dominance import quality
from drsa_expert.table import DecisionTable


def simulated(rows, columns, preference, noise=0.3):
    """Three classes cut from the sum of the first five columns plus noise."""
    random = np.random.default_rng(0)
    values = random.random((rows, columns))
    score = values[:, :5].sum(axis=1) + noise * random.normal(size=rows)
    attributes = tuple(Attribute(f"x{column}", preference) for column in range(columns))
    return DecisionTable(attributes, values, np.digitize(score, np.quantile(score, [1 / 3, 2 / 3])), 3)


def conflicts(table):
    found = find_conflicts(table)
    return f"{found.count:,} pairs, {len(found.remeasure):,} to remeasure"


def rules(table):
    return f"{len(induce_classic(table).rules):,} rules"


JOBS = [
    (quality, 100_000, 20, "gain"),
    (quality, 100_000, 20, "unknown"),
    (conflicts, limits.CONFLICT_ROWS, 3, "gain", 30),
    (rules, limits.CLASSIC_ROWS, 20, "unknown"),
]


def run(work, rows, columns, preference, *noise):
    work(simulated(100, columns, preference))
    table = simulated(rows, columns, preference, *noise)
    start = time.perf_counter()
    result = work(table)
    print(
        f"{work.__name__}, {rows:,} x {columns} {preference}: {result}; {time.perf_counter() - start:.2f} s",
        end="",
    )


def peak_memory(job):
    process, peak = psutil.Popen([sys.executable, __file__, str(job)]), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    return peak


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run(*JOBS[int(sys.argv[1])])
    else:
        for job in range(len(JOBS)):
            print(f"; peak {peak_memory(job) / 1e6:.0f} MB", flush=True)
