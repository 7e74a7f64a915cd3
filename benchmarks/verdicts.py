"""How often a bad cycle passes as ok: `init` and `evaluate` with defaults, on each public class task.

`--classic` takes classic rules.
"""

import sys
import tempfile
from pathlib import Path

from common import tasks

from knowledge import evaluate
from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from knowledge.workflows.learn import current_state

print(f"{'task':<24}{'bad':>6}{'passed as ok':>14}{'good':>7}{'ok':>7}{'stopped':>9}{'all to check':>14}")
for task, table in tasks("classes"):
    group = (task["group"],) if "group" in task else ()
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "table.csv")
        table[[*task["preferences"], task["outcome"], *group]].to_csv(data, index=False)
        decisions = {task["outcome"]: DecisionPlan(tuple(map(str, task["classes"])))}
        plan = Plan(data, decisions, group=group, preferences=task["preferences"])
        study = create_study(Path(name, "study"), plan).study
        if "--classic" in sys.argv:
            study.set(("decisions", task["outcome"]), {"method": "classic"})
        verdict = evaluate(current_state(study).snapshot).verdict
    good, _, bad = verdict.confusion
    print(
        f"{task['name']:<24}{bad.sum():>6}{bad[0] / bad.sum():>14.1%}{good.sum():>7}"
        f"{good[0] / good.sum():>7.0%}{good[2] / good.sum():>9.1%}{verdict.check_share:>14.0%}"
    )
