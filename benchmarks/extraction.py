"""Feature extraction on simulated recordings: speed and memory for many cycles, and memory for long ones.

Name a part to run it alone: `many`, or `long` with any of parquet, tdms, csv and log.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from nptdms import ChannelObject, TdmsWriter
from pyarrow import csv, parquet
from rich.progress import Progress

from features.recordings import Recipe, learning_table
from features.recordings.formats.stretch import MAX_SAMPLES
from features.simulator import simulate

SIZES = (100, 1000)
RATE, MINUTES, LONG_FILES = 50_000, 10, 6
LONG_FORMATS = ("parquet", "tdms", "csv", "log")


def repeat(simulation, folder, cycles):
    """The simulated cycles over and over under new names: quicker than simulating, and the same work."""
    (folder / "recordings").mkdir(parents=True)
    rows = [row % len(simulation.truth) for row in range(cycles)]
    sheet = pd.read_csv(simulation.sheet).iloc[rows]
    names = [f"copy-{number}" for number in range(cycles)]
    for original, name in zip(sheet.cycle, names, strict=True):
        shutil.copy(simulation.recordings / f"{original}.parquet", folder / "recordings" / f"{name}.parquet")
    sheet.assign(cycle=names).to_csv(folder / "sheet.csv", index=False)


def extract(folder):
    """Runs in a process of its own, so that its memory is its own."""
    recipe = Recipe.model_validate_json((folder.parent / "recipe.json").read_bytes())
    peak = 0

    def watch():
        nonlocal peak
        while True:
            peak = max(peak, psutil.Process().memory_info().rss)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    with Progress(transient=True) as bar:
        task = bar.add_task(f"{folder.name} cycles")
        found = learning_table(
            recipe, folder, progress=lambda done, total: bar.update(task, completed=done, total=total)
        )
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert not found.remarks, found.remarks
    (folder / "result.json").write_text(json.dumps([wall, cpu, peak]), encoding="utf-8")


def many_cycles():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        start = time.perf_counter()
        simulation = simulate(root)
        print(f"78 cycles simulated and written in {time.perf_counter() - start:.1f} s")
        recipe = Recipe.model_validate(simulation.recipe(root).unwrap())
        (root / "recipe.json").write_text(recipe.model_dump_json(), encoding="utf-8")
        seconds = simulation.truth.sparkout_end.mean()
        print(f"{len(recipe.inputs())} inputs from {len(recipe.channels)} channels, {seconds:.1f} s a cycle")
        for cycles in SIZES:
            folder = root / str(cycles)
            repeat(simulation, folder, cycles)
            subprocess.run([sys.executable, __file__, "extract", folder], check=True)
            wall, cpu, peak = json.loads((folder / "result.json").read_bytes())
            print(
                f"{cycles:5} cycles: {wall:5.1f} s, {cycles * seconds / wall:4.0f}× real time (bar: 100×), "
                f"{cpu / wall:.2f} cores busy, peak memory {peak / 1e6:.0f} MB"
            )


def seconds_of_noise(count):
    """A time column and two channels, a second at a time."""
    rng = np.random.default_rng(0)
    for second in range(count):
        force, vibration = rng.normal(0, 1, (2, RATE)).round(4)
        time_column = (second * RATE + np.arange(RATE)) / RATE
        yield pa.table({"time [s]": time_column, "Fn": (100 + force).round(4), "vib": vibration})


def write_long(path):
    """Ten minutes of two channels. TDMS has them in one segment; the other formats have a time column too."""
    seconds = seconds_of_noise(60 * MINUTES)
    if path.suffix == ".tdms":
        whole = pa.concat_tables(seconds)
        with TdmsWriter(path) as writer:
            step = {"wf_increment": 1 / RATE}
            writer.write_segment([ChannelObject("g", n, whole[n].to_numpy(), step) for n in ("Fn", "vib")])
        return
    first = next(seconds)
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, first.schema) as writer:
        writer.write_table(first)
        for table in seconds:
            writer.write_table(table)


def run(*arguments):
    """A command's exit status, peak memory in MB, CPU seconds and output."""
    command = [shutil.which("drsa-expert", path=Path(sys.executable).parent), *map(str, arguments)]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = psutil.Popen(command, stdout=output, stderr=output)
        peak = cpu = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.01)
        output.seek(0)
        return process.returncode, peak / 1e6, cpu, output.read()


def long_recordings(kind):
    """`init` and `learn` on six long files. They are links to one file: the same work, and less disk."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        original = root / f"original.{'parquet' if kind == 'log' else kind}"
        write_long(original)
        for number in range(LONG_FILES):
            folder = root / "recordings" / ("good", "bad")[number % 2]
            folder.mkdir(parents=True, exist_ok=True)
            os.link(original, folder / f"{number}{original.suffix}")
        options = ["--decision", "state=bad,good", *(["--cycle-key", "file"] if kind == "log" else [])]
        for command in (
            ["init", root / "study", "--data", root / "recordings", *options],
            ["learn", root / "study"],
        ):
            status, peak, cpu, output = run(*command)
            assert status == 0 and "nreadable" not in output, output
            print(f"{kind:8} {command[0]:6} peak memory {peak:5.0f} MB (bar: 1,500), {cpu:4.0f} s of CPU")
        if kind == "parquet":
            refusal(root)


def refusal(root):
    """How long a recording past the limit takes to be refused, beside reading one of ten minutes."""
    recipe = Recipe(
        time="time [s]", channels={"Fn": {"rate": RATE}, "vib": {"rate": RATE}}, presets=["general"]
    )
    zeros = pa.table(dict.fromkeys(["time [s]", "Fn", "vib"], np.zeros(1_000_000)))
    with parquet.ParquetWriter(root / "huge.parquet", zeros.schema) as writer:
        for _ in range(MAX_SAMPLES // 2_000_000):
            writer.write_table(zeros)
    times = []
    for name in ("original.parquet", "huge.parquet"):
        start = time.process_time()
        table = learning_table(recipe, root, paths=[root / name]).table
        times.append(time.process_time() - start)
    assert "the limit for one cycle" in table.errors[0]
    print(
        f"past the limit: refused in {times[1]:.2f} s of CPU, {times[1] / times[0]:.1%} of a 10-minute file's"
    )


if __name__ == "__main__":
    part, *rest = sys.argv[1:] or ["all"]
    if part == "extract":
        extract(Path(rest[0]))
    if part in ("all", "many"):
        many_cycles()
    if part in ("all", "long"):
        for kind in rest or LONG_FORMATS:
            long_recordings(kind)
