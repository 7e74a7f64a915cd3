"""The operating window: are its promises kept, and how much of the good region does it find?

Usage: python benchmarks/window.py [designs] [simulator] [rings] [held_out] [speed] [--seed N] [--repeats N]
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd
from common import BENCHMARK
from scipy.interpolate import LinearNDInterpolator
from scipy.stats import spearmanr

from features.simulator import DECISIONS, LIVES, TARGETS, inspect, state_at
from knowledge.analysis.window.experience import read_experience
from knowledge.analysis.window.window import operating_window
from knowledge.data.cases import Cases, CasesFacts
from knowledge.learning.snapshot import Snapshot
from knowledge.reports.window import window_document
from knowledge.settings.schema import validated

LIMIT = 0.05
RINGS = BENCHMARK.parent / "formats" / "sheets" / "piston-rings.csv"
TURNING = {"speed": (100, 220), "feed": (0.08, 0.24), "depth": (0.3, 0.9)}
COOLANTS = ("dry", "mist", "flood")


def snapshot_of(frame, settings, life=None, **outcomes):
    """A version of a study of this table. The window needs no rules, so none are learned."""
    texts = {name: tuple(sorted(set(frame[name]))) for name in settings if frame[name].dtype.kind not in "if"}
    columns = {name: {"role": "setting", "type": "text" if name in texts else "number"} for name in settings}
    fields = {"data": {"files": ["cycles.csv"], "life": life}, "columns": columns, **outcomes}
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)).reset_index(drop=True)
    return Snapshot(
        validated(fields), "", Cases(frame.index.astype(str).to_numpy(), frame, CasesFacts(levels=texts))
    )


class Lathe:
    """A simulated turning process, drawn at random. Its roughness follows neither a quadratic nor a normal law."""

    def __init__(self, rng, outcome):
        self.rng, self.outcome = rng, outcome
        self.powers = rng.uniform([-0.6, 0.7, -0.1], [0.1, 1.8, 0.3])
        self.built_up_edge, self.chatter = rng.uniform(0, 0.5, 2)
        self.noise, self.offset = rng.uniform(0.04, 0.14), rng.uniform(0, 0.06)
        self.coolant = dict(zip(COOLANTS, rng.normal(0, 0.15, 3), strict=True))
        everywhere = in_units(rng.uniform(-1, 1, (400, 3)))
        self.high = np.quantile(self.measure(everywhere), rng.uniform(0.5, 0.8))
        self.low = np.quantile(self.measure(everywhere), 0.05) if outcome == "two limits" else 0.0

    def measure(self, settings, repeats=1, same_setup=False):
        """The roughness of `repeats` parts at each row. Each set-up is a little off, and each part scatters."""
        speed, feed, depth = (settings[name].to_numpy() / np.mean(ends) for name, ends in TURNING.items())
        level = self.powers @ np.log([speed, feed, depth])
        level += self.built_up_edge * np.exp(-(((speed - 0.65) / 0.2) ** 2))
        level += self.chatter / (1 + np.exp(-(depth * speed - 1.5) / 0.1))
        if "coolant" in settings:
            level += settings["coolant"].map(self.coolant).to_numpy()
        offsets = self.rng.normal(0, self.offset, (len(level), 1 if same_setup else repeats))
        scatter = self.noise * depth[:, None] ** 0.5 * self.rng.standard_t(8, (len(level), repeats))
        return np.exp(level[:, None] + offsets + scatter)

    def true_chance(self, settings):
        roughness = self.measure(settings, 1000)
        return ((roughness < self.low) | (roughness > self.high)).mean(axis=1)

    def experiment(self, design, repeats):
        frame = design.loc[design.index.repeat(repeats)].copy()
        frame["Ra"] = self.measure(design, repeats, same_setup=True).ravel().round(3)
        if self.outcome != "class":
            return snapshot_of(frame, list(design), targets={"Ra": {"low": self.low, "high": self.high}})
        frame["finish"] = np.where(frame["Ra"] > self.high, "scrap", "good")
        finish = {"column": "finish", "classes": ["scrap", "good"]}
        return snapshot_of(frame, list(design), decisions={"finish": finish})


def in_units(coded):
    """A design between -1 and 1 as settings of the lathe."""
    low, high = np.array(list(TURNING.values())).T
    return pd.DataFrame((low + (np.array(coded) + 1) / 2 * (high - low)).round(4), columns=list(TURNING))


def designs(seed, repeats):
    corners = np.array(list(itertools.product([-1, 1], repeat=3)))
    factorial = in_units(list(itertools.product([-1, 0, 1], repeat=3)))
    composite = in_units([*corners / 1.68, *np.eye(3), *-np.eye(3), *np.zeros((5, 3))])
    two_level = in_units(corners)
    with_text = in_units([*corners, (0, 0, 0)]).merge(pd.Series(COOLANTS, name="coolant"), how="cross")
    print("design | parts each | outcome | recommends | good region held | scrap where recommended | "
          "recommended but over 5 % | bound holds")  # fmt: skip
    for name, design, parts, outcome in [
        ("3³ factorial", factorial, 1, "upper limit"),
        ("3³ factorial", factorial, 2, "upper limit"),
        ("3³ factorial", factorial, 12, "upper limit"),
        ("3³ factorial", factorial, 3, "two limits"),
        ("central composite", composite, 1, "upper limit"),
        ("central composite", composite, 5, "upper limit"),
        ("2³ factorial", two_level, 5, "upper limit"),
        ("2³ and centre, 3 coolants", with_text, 3, "upper limit"),
        ("3³ factorial", factorial, 1, "class"),
        ("3³ factorial", factorial, 12, "class"),
        ("central composite", composite, 30, "class"),
    ]:
        results = []
        for repeat in range(repeats):
            lathe = Lathe(np.random.default_rng([seed, repeat]), outcome)
            grid = operating_window(lathe.experiment(design, parts)).grid.frame().query("tested")
            grid = grid.sample(min(len(grid), 400), random_state=0)
            results.append(grid.assign(truth=lathe.true_chance(grid), repeat=repeat))
        grid = pd.concat(results)
        chosen, good = grid[grid["recommended"]], grid[grid["truth"] < LIMIT]
        # Under 0.5 %, the truth as sampled is too coarse to judge a bound by.
        holds = grid["truth"] <= np.maximum(grid["chance_bad_high"], 0.005)
        print(
            f"{name} | {parts} | {outcome} | {chosen['repeat'].nunique()} of {repeats} | "
            f"{good['recommended'].mean():.0%} | {chosen['truth'].mean():.1%} | "
            f"{(chosen['truth'] > LIMIT).mean():.1%} | {holds.mean():.0%}"
        )


def ground(rng, lives):
    """Simulated grinding cycles of some lives, each given as (removal rate, speed ratio, cycles)."""
    rows = []
    for life, (rate, ratio, cycles) in enumerate(lives):
        dressing = rng.normal(1, 0.03)
        for age in range(1, int(cycles) + 1):
            state = state_at(rng, life, rate, ratio, age, dressing * age / cycles)
            rows.append({"life": str(life), "Qw": rate, "q": ratio, "age": age} | inspect(state, rng))
    return snapshot_of(
        pd.DataFrame(rows),
        ["Qw", "q"],
        life="life",
        decisions=DECISIONS,
        targets={name: {"low": low, "high": high} for name, (low, high) in TARGETS.items()},
    )


def simulator(seed, repeats):
    """Between the settings that the simulator runs, a wheel's life is taken as linear between theirs."""
    rng, run = np.random.default_rng(seed), np.array(LIVES, float)
    life_at = LinearNDInterpolator(run[:, :2], run[:, 2], rescale=True)
    points = operating_window(ground(rng, LIVES)).grid.frame().query("tested")[["Qw", "q"]].drop_duplicates()
    lives = [(rate, ratio, round(float(life_at(rate, ratio)), 6)) for rate, ratio in points.to_numpy()]
    fresh = ground(rng, [life for life in lives if not np.isnan(life[2])] * 60)
    truth = (
        fresh.cases.frame.assign(truth=read_experience(fresh).bad).groupby(["Qw", "q", "age"])["truth"].mean()
    )
    print("lives | good region held | by the plain ranges | scrap where recommended | stated chance | "
          "stated bound | recommended but over 5 %")  # fmt: skip
    for rounds in (1, 3, 10):
        results = []
        for _ in range(max(repeats // 5, 1)):
            window = operating_window(ground(rng, LIVES * rounds))
            grid = window.grid.frame().join(truth, on=["Qw", "q", "age"], how="inner")
            in_ranges = False
            if window.box:
                rates, ratios, ages = (
                    levels[k] for levels, k in zip(window.grid.levels, window.box, strict=True)
                )
                in_ranges = grid["Qw"].isin(rates) & grid["q"].isin(ratios) & (grid["age"] <= ages[-1])
            results.append(grid.assign(in_ranges=in_ranges))
        grid = pd.concat(results)
        chosen, good = grid[grid["recommended"]], grid[grid["truth"] < LIMIT]
        print(
            f"{8 * rounds} | {good['recommended'].mean():.0%} | {good['in_ranges'].mean():.0%} | "
            f"{chosen['truth'].mean():.2%} | {chosen['chance_bad'].mean():.2%} | "
            f"{chosen['chance_bad_high'].mean():.2%} | {(chosen['truth'] > LIMIT).mean():.1%}"
        )


def rings(seed, repeats):
    frame = pd.read_csv(RINGS)
    chosen, outcomes = ["x1", "x2", "x3", "x4"], {"T1": 6, "T2": 52, "T3": 18}

    def window_of(frame, limit=LIMIT):
        targets = {name: {"high": high} for name, high in outcomes.items()}
        snapshot = snapshot_of(frame, [*chosen, "z1", "z2"], targets=targets)
        return operating_window(snapshot, varies=("z1", "z2"), limit=limit)

    window = window_of(frame)
    observed = [run.bad / run.parts for run in window.runs]
    agreement = spearmanr(observed, [run.expected for run in window.runs]).statistic
    print(f"Piston rings: observed scrap {observed[0]:.1%} to {observed[-1]:.1%}; rank correlation with the "
          f"model {agreement:.2f}; recommended points: {window.grid.recommended.sum()}")  # fmt: skip
    rng, recommending = np.random.default_rng(seed), 0
    for _ in range(repeats):
        frame[list(outcomes)] = frame[list(outcomes)].to_numpy()[rng.permutation(len(frame))]
        recommending += window_of(frame).box is not None
    print(f"Piston rings, outcomes shuffled: something is recommended in {recommending} of {repeats}")
    factorial = in_units(list(itertools.product([-1, 0, 1], repeat=3)))
    for outcome, parts in itertools.product(("upper limit", "class"), (1, 4)):
        recommending = 0
        for _ in range(repeats):
            snapshot = Lathe(rng, outcome).experiment(factorial, parts)
            cycles = snapshot.cases.frame
            cycles[list(TURNING)] = cycles[list(TURNING)].to_numpy()[rng.permutation(len(cycles))]
            recommending += operating_window(snapshot).box is not None
        print(f"3³ factorial, {parts} each, {outcome}, shuffled: in {recommending} of {repeats}")


def held_out(seed, repeats):
    """Real parts at settings that the window never saw. A fifth of the settings is held out at a time."""
    rings, grinding = pd.read_csv(RINGS), pd.read_csv(BENCHMARK / "tables" / "grinding-ra.csv")
    ring_settings = ["x1", "x2", "x3", "x4"]
    grinding_settings = ["wheel_speed", "workpiece_speed", "depth_of_cut"]
    print("limits | scrap | held-out parts with a bound under 5 % | bad among them | their mean bound")
    for frame, chosen, highs in [
        (rings, ring_settings, {"T1": 6, "T2": 52, "T3": 18}),
        (rings, ring_settings, {"T1": 7, "T2": 56, "T3": 19}),
        (rings, ring_settings, {"T1": 8, "T2": 58, "T3": 20}),
        (rings, ring_settings, {"T1": 8, "T2": 62, "T3": 20}),
        *((grinding, grinding_settings, {"Ra": high}) for high in (0.1, 0.15, 0.2, 0.3)),
    ]:
        setting = frame.groupby(chosen).ngroup().to_numpy()
        folds = np.random.default_rng(seed).permutation(setting.max() + 1)[setting] % 5
        targets, bound = {name: {"high": high} for name, high in highs.items()}, np.empty(len(frame))
        for fold in range(5):
            model = operating_window(snapshot_of(frame[folds != fold], chosen, targets=targets)).model
            bound[folds == fold] = model.chances(frame[chosen].to_numpy()[folds == fold])[2]
        bad, under = (frame[list(highs)] > pd.Series(highs)).any(axis=1), bound < LIMIT
        mean_bound = f"{bound[under].mean():.1%}" if under.any() else "–"
        print(
            f"{highs} | {bad.mean():.1%} | {under.sum()} of {len(frame)} | {bad[under].sum()} | {mean_bound}"
        )


def speed(seed, repeats):
    rng, names = np.random.default_rng(seed), list("abcdef")
    corners = np.array(list(itertools.product([-1, 1], repeat=6)))
    for name, coded in {
        "central composite, 5 parts each": np.repeat(
            [*corners, *2 * np.eye(6), *-2 * np.eye(6), [0] * 6], 5, axis=0
        ),
        "3⁶ factorial": np.array(list(itertools.product([-1, 0, 1], repeat=6))),
        "a log of 20,000 different settings": rng.uniform(-1, 1, (20_000, 6)).round(3),
    }.items():
        frame = pd.DataFrame(coded + 10, columns=names)
        frame["size"] = (
            coded @ rng.normal(0, 0.5, 6) + 0.3 * coded[:, 0] ** 2 + rng.normal(0, 0.2, len(frame))
        )
        frame["burn"] = np.where(coded[:, 1] + coded[:, 2] + rng.normal(0, 0.3, len(frame)) > 1, "yes", "no")
        burn = {"column": "burn", "classes": ["yes", "no"]}
        start = time.process_time()
        window = operating_window(
            snapshot_of(frame, names, targets={"size": {"high": 1}}, decisions={"burn": burn})
        )
        shown = (window_document(window), window.grid.frame())
        print(
            f"Six settings, {name}: {time.process_time() - start:.1f} s of CPU for {len(shown[-1]):,} points"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (designs, simulator, rings, held_out, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=20)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.seed, arguments.repeats)
