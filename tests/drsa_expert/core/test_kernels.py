import os
import subprocess
import sys


def run(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


def test_classifying_loads_neither_numba_nor_scipy():
    code = """
import sys
import numpy as np
import drsa_expert.classic, drsa_expert.conflicts, drsa_expert.lineage, drsa_expert.reducts
from drsa_expert.attributes import Attribute
from drsa_expert.core.rulebase import RuleBase
from drsa_expert.core.rules import Condition, Rule
from drsa_expert.table import DecisionTable

table = DecisionTable((Attribute("Fn"),), np.array([[1.0], [3.0]]), np.array([1, 0]), 2)
rules = (Rule((Condition("Fn", ">", 2),), "<=", 0, weight=2.0),)
for kind in ({}, {"intercepts": (1.0,)}, {"otherwise": 1}):
    print(RuleBase(table, rules, **kind).with_statistics().classify([[3]]).ranks[0])
print({"numba", "scipy", "sklearn"} & sys.modules.keys())
"""
    assert run(code).stdout.split() == ["0", "0", "0", "set()"]


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "sums.py").write_text(
        "from drsa_expert.core.kernels import kernel\n"
        "@kernel\ndef double(x):\n    return 2 * x\n"
        "@kernel\ndef quadruple(x):\n    return double(double(x))\n"
    )
    # A file in the folder's place stops even an administrator from writing there.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import sums; print(sums.quadruple(3))"
    assert run(code, env=os.environ | homes).stdout == "12\n"
