"""How soon a verdict comes on the line, with the demo study and simulated recordings."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_time

from features.simulator.sensors import SENSORS
from knowledge import learn
from knowledge.batch import diagnose_files
from knowledge.workflows.demo import create_demo


def spread(seconds):
    return f"median {1e3 * np.median(seconds):.1f} ms, slowest {1e3 * max(seconds):.1f} ms"


def watched(demo, recordings, folder):
    """Seconds from closing each file to reading its line from a real `watch` process."""
    folder.mkdir()
    command = [sys.executable, "-c", "from tui.cli import main; main()", "watch", demo.created.study.folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, folder, "--settings", demo.fresh_settings], **pipes) as process:
        try:
            next(line for line in process.stderr if line.startswith(b"Watching"))
            for path in recordings:
                shutil.copyfile(path, folder / path.name)
                start = time.perf_counter()
                assert json.loads(process.stdout.readline())["cycle"] == path.stem
                yield time.perf_counter() - start
        finally:
            process.terminate()


def main(folder):
    demo = create_demo(folder / "demo")
    learn(demo.created.study)
    model, recordings = demo.created.study.model(), sorted(demo.fresh.iterdir())
    rows = [each.values for each in model.diagnose_recording(demo.fresh, demo.fresh_settings)]
    times = [best_time(lambda row=row: model.diagnose(row), 1) for row in rows * 25]
    print(f"One feature row: {spread(times)} (bar 5 ms)")
    times = [
        best_time(lambda path=path: model.diagnose_recording(path, demo.fresh_settings), 1)
        for path in recordings
    ]
    lasts = [
        pd.read_parquet(path).filter(like="power").count().item() / SENSORS["power"][0] for path in recordings
    ]
    print(f"One recording: {spread(times)}; {max(np.divide(times, lasts)):.1%} of its own duration at most")
    print(
        f"watch, from a closed file to its line: {spread(list(watched(demo, recordings, folder / 'in')))} (bar 1 s)"
    )
    everything = list(folder.glob("demo/simulated/*/recordings/*"))
    for workers in (1, None):
        seconds = best_time(lambda workers=workers: list(diagnose_files(model, everything, workers=workers)))
        print(
            f"Recordings on {'one core' if workers else 'all cores'}: {len(everything) / seconds:.0f} a second"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
