"""What a command loads and writes when it starts. How long that takes is in benchmarks/start.py."""

import os
import subprocess
import sys

from knowledge import Draft
from tests.shop import cycles, make_study

SCRIPT = """
import contextlib, sys
from tui.cli import main
for words in (["history"], ["export"], ["diff"], ["diagnose", "cycles.csv"]):
    with contextlib.suppress(SystemExit):
        main([words[0], "study", *words[1:]])
print("loaded:", *sorted({"numba", "scipy", "sklearn", "textual", "matplotlib"} & set(sys.modules)), file=sys.stderr)
"""


def test_reading_commands_load_no_learner_and_need_no_home(tmp_path):
    draft = Draft(make_study(tmp_path, cycles(60), target=True))
    draft.add("IF Fn >= 200 THEN burn is severe")
    draft.save()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "cycles.csv" / "no folder"))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True
    )
    assert "60 cycles" in done.stderr and "Error" not in done.stderr
    assert done.stderr.splitlines()[-1] == "loaded:"
