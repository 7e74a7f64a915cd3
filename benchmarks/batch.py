"""Batch diagnosis of simulated table rows through the demo study: speed, memory, and sameness.

The study's lives are only its groups here; `lives.py` measures what following them costs.
Each run is the whole command in a process of its own, start-up included.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from common import demo_without_lives
from pyarrow import csv

from knowledge import learn

ROWS = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
COMMAND = [sys.executable, "-c", "from tui.cli import main; main()", "diagnose"]
# The clock runs for the reading and the writing alone.
PANDAS = """
import sys, time, pandas as pd
output = pd.read_csv(sys.argv[2])
start = time.perf_counter()
pd.read_csv(sys.argv[1])
output.to_csv(sys.argv[2], index=False)
print(time.perf_counter() - start)
"""


def write_rows(snapshot, path, count, seed=0):
    """Learning cycles drawn at random, each value moved by about 2 % and logged to six digits."""
    rng, names = np.random.default_rng(seed), list(snapshot.settings.inputs)
    known = snapshot.cases.matrix(names)
    schema = pa.schema([("cycle", pa.string()), *((name, pa.float32()) for name in names)])
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for start in range(0, count, 50_000):
            values = known[rng.integers(len(known), size=min(50_000, count - start))]
            values *= rng.normal(1, 0.02, values.shape)
            step = 10 ** (np.floor(np.log10(np.abs(values) + 1e-30)) - 5)
            ids = [f"s{seed}-{number}" for number in range(start, start + len(values))]
            writer.write(pa.table([ids, *((values / step).round() * step).astype("f4").T], schema=schema))
    return path


def diagnose(*arguments):
    """Wall seconds, CPU seconds and peak megabytes."""
    start, peak, cpu = time.perf_counter(), 0, 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE)
    while process.poll() is None:
        peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    assert process.returncode == 0, process.stderr.read()
    return time.perf_counter() - start, cpu, peak / 1e6


def sameness(study, snapshot, folder):
    files = [write_rows(snapshot, folder / f"part-{seed}.csv", 5_000, seed) for seed in (1, 2)]
    results = []
    for order, rows, workers in ((1, 10_000, 2), (1, 97, 1), (-1, 1_234, 5)):
        diagnose(
            study, *files[::order], "--chunk-rows", rows, "--workers", workers, "-o", folder / "o.parquet"
        )
        results.append(pd.read_parquet(folder / "o.parquet").set_index("cycle").sort_index())
    first, *others = results
    same = all(other.select_dtypes("str").equals(first.select_dtypes("str")) for other in others)
    gap = max(
        (other.select_dtypes("number") - first.select_dtypes("number")).abs().max().max() for other in others
    )
    print(
        f"Other chunk sizes, workers and file order: same text {same}, largest difference {gap:.1e} (bar 1e-9)"
    )


def main(folder):
    study = demo_without_lives(folder / "demo")
    snapshot, _ = learn(study)
    with study.writing():
        settings = snapshot.settings.model_copy(update={"targets": {}})
        rules_only = study.commit(replace(snapshot, settings=settings, predictors=()), "learn", "Rules only")
    study.release(snapshot.number)
    small, large = (write_rows(snapshot, folder / f"{count}.csv", count) for count in (ROWS // 10, ROWS))
    print(
        f"{ROWS:,} simulated rows of {len(snapshot.settings.inputs)} features, {large.stat().st_size / 1e6:.0f} MB"
    )
    diagnose(study.folder, small, "-o", folder / "out.parquet")  # compiles the kernels, if need be
    *_, small_peak = diagnose(study.folder, small, "-o", folder / "out.parquet")
    wall, cpu, peak = diagnose(study.folder, large, "-o", folder / "out.parquet")
    print(
        f"CSV to Parquet: {wall:.1f} s ({cpu:.1f} s of CPU), {ROWS / wall:,.0f} cycles a second (bar 50,000)"
    )
    print(
        f"Peak memory: {peak:.0f} MB (bar 1,000), {peak / small_peak:.2f}× that of a tenth of the rows (bar 1.3)"
    )
    wall, cpu, _ = diagnose(study.folder, large, "--version", rules_only.number, "-o", folder / "out.csv")
    plain = float(subprocess.check_output([sys.executable, "-c", PANDAS, large, folder / "out.csv"]))
    print(
        f"Rules only, to CSV: {wall:.1f} s ({cpu:.1f} s of CPU), {wall / plain:.2f}× pandas' {plain:.1f} s (bar 2)"
    )
    wall, _, peak = diagnose(study.folder, large, "-o", folder / "out.html")
    print(
        f"Report: {wall:.1f} s, {peak:.0f} MB of memory, a page of {(folder / 'out.html').stat().st_size / 1e3:.0f} kB"
    )
    sameness(study.folder, snapshot, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
