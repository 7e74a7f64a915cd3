"""How soon the app answers: figures after a tick, and keys while work runs. The app is real, its terminal is not."""

import asyncio
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import tasks
from textual import events

from knowledge.workflows.create.create import create_study
from knowledge.workflows.create.plan import DecisionPlan, Plan
from tui.app.application import ExpertApp, favour_keys
from tui.app.attribute_panes import TrialPane

BURN = {"burn": DecisionPlan(("severe", "slight", "none"))}
KEYS_PER_KIND = 30
FIRST_USES = {
    "2": "Attributes",
    "3": "Rules",
    "5": "Diagnosis",
    "6": "History",
    "4": "Evaluation",
    "l": "learning",
}


class TimedApp(ExpertApp):
    acted = painted = 0.0

    async def run_action(self, *arguments, **keywords):
        handled = await super().run_action(*arguments, **keywords)
        self.acted = time.perf_counter()
        return handled

    def post_display_hook(self):
        self.painted = time.perf_counter()


def generated(rows, attributes):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, attributes)).round(3)
    heat = values[:, :4] @ [1.0, 0.7, 0.5, 0.3] + rng.normal(0, 0.3, rows)
    frame = pd.DataFrame(values, columns=[f"x{k}" for k in range(attributes)])
    return frame.assign(burn=np.select([heat > 1.6, heat > 0.7], ["severe", "slight"], "none"))


def study_of(folder, name, frame, decisions, **plan):
    frame.to_csv(folder / f"{name}.csv", index=False)
    return create_study(folder / name, Plan(folder / f"{name}.csv", decisions, **plan)).study


async def until(holds):
    while not holds():
        await asyncio.sleep(0.002)
    return time.perf_counter()


async def rest(app):
    await until(lambda: app.screen.query("View") and app.screen.is_mounted)
    await asyncio.sleep(0.5)
    while not app.jobs.idle:
        await until(lambda: app.jobs.idle)
        await asyncio.sleep(0.3)


def press(app, key):
    app.post_message(events.Key(key, None))
    return time.perf_counter()


async def ticking(study, method):
    study.set(("decisions", "burn"), {"method": method})
    app = TimedApp(study.folder)
    async with app.run_test(size=(140, 40)):
        await rest(app)
        press(app, "2")
        await rest(app)
        figures, held_out = app.screen.query_one(TrialPane), []
        for left in range(16, 11, -1):
            press(app, "end" if left == 16 else "up")
            await rest(app)
            start, words = press(app, "space"), f"{left} of 17 attributes"
            await until(lambda: words in str(figures.content))  # noqa: B023
            held_out.append(await until(lambda: "leave one out" in str(figures.content)) - start)
            await rest(app)
    print(f"78 × 17, {method}: leave-one-out after {statistics.median(held_out):.2f} s (median of 5 ticks)")


async def answer_times(app, keys, start_work=None):
    """From a key to the first paint after its action."""
    times = []
    for number in range(KEYS_PER_KIND):
        if start_work and app.jobs.idle:
            press(app, start_work)
            await asyncio.sleep(0.3)
        due = time.perf_counter() + 0.12
        await asyncio.sleep(0.12)
        # Counted from when the key was due, so that a stalled event loop can't hide.
        pressed = press(app, keys[number % len(keys)])
        await until(lambda: app.painted > app.acted > pressed)  # noqa: B023
        times.append(1000 * (app.painted - due))
    return f"{statistics.median(times):4.0f} {np.quantile(times, 0.95):4.0f} {max(times):4.0f}"


async def keys_during_work(study, title):
    app = TimedApp(study.folder)
    async with app.run_test(size=(140, 40)):
        await rest(app)
        print(f"{title}: ms from key to paint (median, 95th percentile, worst)")
        print(f"  idle, a row down in Cycles              {await answer_times(app, ['down'])}")
        print(f"  learning, a row down in Cycles          {await answer_times(app, ['down'], 'l')}")
        print(
            f"  learning, the next page of Cycles       {await answer_times(app, ['pagedown', 'pageup'], 'l')}"
        )
        press(app, "escape")
        await rest(app)
        press(app, "2")
        await asyncio.sleep(0.5)
        print(f"  selecting, a row down in Attributes     {await answer_times(app, ['down', 'up'], 'G')}")
        print(f"  selecting, a tick in Attributes         {await answer_times(app, ['space'], 'G')}")
        print(f"  selecting, another view                 {await answer_times(app, ['6', '2'])}")


async def first_keys(folder):
    """Each view and job for the first time in this process, with a key every 30 ms while its work runs."""
    app = TimedApp(folder)
    async with app.run_test(size=(140, 40)):
        await rest(app)
        print(
            "The demo, first use: ms to the first paint, and for the slowest key during the work (wall, CPU)"
        )
        for key, name in FIRST_USES.items():
            waits = [await answer_time(app, key)]
            while not app.jobs.idle and len(waits) < KEYS_PER_KIND:
                await asyncio.sleep(0.03)
                waits.append(await answer_time(app, "tab"))
            figures = (*waits[0], *np.max(waits[1:] or waits, axis=0))
            print(f"  {name:<12}", *(f"{1000 * seconds:5.0f}" for seconds in figures))
            app.jobs.drop_all()
            await rest(app)


async def answer_time(app, key):
    """Seconds from a key to the paint after its action: on the clock, and of the screen's own thread."""
    pressed, used = press(app, key), time.thread_time()
    await until(lambda: app.painted > app.acted > pressed)
    return app.painted - pressed, time.thread_time() - used


async def main(folder):
    # Another process makes the demo, so that this one has loaded nothing for it.
    subprocess.run([shutil.which("drsa-expert"), "demo", folder / "demo"], check=True, capture_output=True)
    await first_keys(folder / "demo")
    small = study_of(folder, "small", generated(78, 17), BURN)
    for method in ("classic", "compact"):
        await ticking(small, method)
    task, table = next(pair for pair in tasks("classes") if pair[0]["name"] == "hydraulic-leak")
    table = table[[*task["preferences"], "leak", "block"]]
    hydraulic = study_of(
        folder, "hydraulic", table, {"leak": DecisionPlan(("2", "1", "0"))}, group=("block",)
    )
    await keys_during_work(hydraulic, f"Hydraulic table, {len(table):,} × {len(task['preferences'])}")
    await keys_during_work(study_of(folder, "large", generated(100_000, 20), BURN), "Generated, 100,000 × 20")


if __name__ == "__main__":
    favour_keys()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
