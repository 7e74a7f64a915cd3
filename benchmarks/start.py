"""How long commands take on a small study, start-up included, against `python -c "import pandas"`."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import best_time

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


command = partial(python, "-c", "from tui.cli import main; main()")

with tempfile.TemporaryDirectory() as name:
    study = Path(name, "study")
    plan = "--group wheel --measured Ra --decision burn=severe,slight,none --target diameter=-0.025:0"
    command("init", study, "--data", EXAMPLES / "simulated-cycles.csv", *plan.split())
    command("learn", study)
    command("edit", study, "--add", "IF Fn >= 200 N THEN burn is severe")
    yardstick = best_time(partial(python, "-c", "import pandas"), 7)
    print(f"import pandas: {yardstick:.2f} s")
    for words in (["history"], ["export"], ["diff"], ["diagnose", EXAMPLES / "simulated-week.csv"]):
        seconds = best_time(partial(command, words[0], study, *words[1:]), 7)
        print(f"{words[0]:<10}{seconds:.2f} s  {seconds / yardstick:.2f}×")
