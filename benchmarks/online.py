"""How soon a verdict comes on the line, with the demo study and simulated recordings."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import best_time, demo_without_lives

from features.simulator import SENSORS
from knowledge import learn
from knowledge.base.files import digest
from knowledge.batch import diagnose_files
from knowledge.workflows.demo import fresh_cycles


def spread(seconds):
    return f"median {1e3 * np.median(seconds):.1f} ms, slowest {1e3 * max(seconds):.1f} ms"


@contextmanager
def watching(study, folder, *options):
    """A real `watch` process that has opened its log."""
    command = [sys.executable, "-c", "from tui.cli import main; main()", "watch", study.folder, folder]
    with psutil.Popen([*command, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr if line.startswith(b"Watching"))
            yield process
        finally:
            process.terminate()


def watched(demo, recordings, folder):
    """Seconds from closing each file to reading its line."""
    folder.mkdir()
    with watching(demo, folder, "--settings", fresh_cycles(demo.folder)[1]) as process:
        for path in recordings:
            shutil.copyfile(path, folder / path.name)
            start = time.perf_counter()
            assert json.loads(process.stdout.readline())["cycle"] == path.stem
            yield time.perf_counter() - start


def growing_table(study, rows, folder, earlier):
    """A table of `earlier` rows gains one every 0.2 s, from a logger that holds it open.

    Returns the seconds from each new row to its line, the watch's CPU seconds for a row, and its megabytes.
    """
    folder.mkdir()
    header, *cells = pd.DataFrame(rows).to_csv(index=False, float_format="%.6g").splitlines()
    lines = (f"c{number},{row}\n" for number, row in enumerate(cycle(cells)))
    with (folder / "rows.csv").open("w") as file:
        file.writelines([f"cycle,{header}\n", *islice(lines, earlier)])
        file.flush()
        with watching(study, folder) as process:
            for _ in range(earlier):
                process.stdout.readline()
            delays, cpu = [], sum(process.cpu_times()[:2])
            for line in islice(lines, 40):
                file.write(line)
                file.flush()
                start = time.perf_counter()
                assert json.loads(process.stdout.readline())["cycle"] == line.split(",")[0]
                delays.append(time.perf_counter() - start)
                time.sleep(max(0, 0.2 - delays[-1]))
            return delays, (sum(process.cpu_times()[:2]) - cpu) / len(delays), process.memory_info().rss / 1e6


def old_log(study, folder, count):
    """CPU seconds to start, and megabytes of memory, with a log of `count` recordings."""
    folder.mkdir()
    with (folder / "verdicts.jsonl").open("w") as log:
        for number in range(count):
            name, reason = f"part-{number}", "ok: " + "no burn; " * 30
            line = {
                "cycle": name,
                "verdict": "ok",
                "reason": reason,
                "file": f"{name}.csv",
                "stamp": f"1:{number}",
            }
            marks = dict.fromkeys(("digest", "content", "origin"), digest(name.encode()))
            log.write(json.dumps(line | marks | {"known_as": name, "logged_at": ""}) + "\n")
    with watching(study, folder) as process:
        return sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6


def main(folder):
    demo = demo_without_lives(folder / "demo")
    learn(demo)
    fresh, sheet = fresh_cycles(demo.folder)
    model, recordings = demo.model(), sorted(fresh.iterdir())
    rows = [each.values for each in model.diagnose_recording(fresh, sheet)]
    times = [best_time(lambda row=row: model.diagnose(row), 1) for row in rows * 25]
    print(f"One feature row: {spread(times)} (bar 5 ms)")
    times = [best_time(lambda path=path: model.diagnose_recording(path, sheet), 1) for path in recordings]
    lasts = [
        pd.read_parquet(path).filter(like="power").count().item() / SENSORS["power"][0] for path in recordings
    ]
    print(f"One recording: {spread(times)}; {max(np.divide(times, lasts)):.1%} of its own duration at most")
    print(
        f"watch, from a closed file to its line: {spread(list(watched(demo, recordings, folder / 'in')))} (bar 1 s)"
    )
    for earlier in (300, 100_000):
        delays, cpu, megabytes = growing_table(demo, rows, folder / f"table-{earlier}", earlier)
        print(
            f"watch, a new row after {earlier:,}: {spread(delays)} (bar 100 ms); {1e3 * cpu:.0f} ms of CPU a row; "
            f"{megabytes:.0f} MB"
        )
    for count in (0, 500_000):
        cpu, megabytes = old_log(demo, folder / f"log-{count}", count)
        print(f"watch, with a log of {count:,} lines: starts in {cpu:.1f} s of CPU, holds {megabytes:.0f} MB")
    everything = list(folder.glob("demo/simulated/*/recordings/*"))
    for workers in (1, None):
        seconds = best_time(lambda workers=workers: list(diagnose_files(model, everything, workers=workers)))
        print(
            f"Recordings on {'one core' if workers else 'all cores'}: {len(everything) / seconds:.0f} a second"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
