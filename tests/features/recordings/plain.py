"""Small recordings for the tests, and the way from a draft to a recipe."""

import numpy as np
import pandas as pd
import tomlkit

from features.recordings import Baseline, Recipe, learning_table, plan_jobs, run_job
from features.recordings.drafting.draft import draft_recipe
from features.recordings.extraction import load_signals
from features.tables.table import joined

RATE = 100


def signals(number, samples=200):
    """A cycle whose force has a mean near 10 × its number."""
    rng = np.random.default_rng(number)
    noise = rng.normal(0, 1, (2, samples))
    return pd.DataFrame({"force": 10 * number + noise[0], "vib": noise[1]}).round(4)


def write_cycles(folder, count=6, name="c{}.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, count + 1):
        signals(number).to_csv(folder / name.format(number), index=False)
    return folder


def as_recipe(table, **changes):
    """Through the text of a study.toml, as a user's recipe comes."""
    document = tomlkit.document().add("recordings", table)
    return Recipe.model_validate(tomlkit.parse(tomlkit.dumps(document)).unwrap()["recordings"] | changes)


def drafted(source, changes=None, **options):
    return as_recipe(draft_recipe(source, source.parent, **{"rates": {"": RATE}} | options), **changes or {})


def diagnosed(recipe, paths, baseline=None, settings=None, wanted=None):
    """The tables of all jobs, as one."""
    jobs = plan_jobs(recipe, paths, settings)
    return joined([run_job(job, recipe, wanted or recipe.inputs(), baseline or Baseline()) for job in jobs])


def ids(table):
    return list(table.text("cycle"))


def logged(number=1, samples=400):
    """A cycle as a tidy logger writes it at 1,000 Hz, with the time in seconds."""
    frame = signals(number, samples).rename(columns={"force": "Fn"})
    frame.insert(0, "time", np.arange(samples) / 1000)
    return frame


def stamps(seconds, start="2026-03-02 06:00"):
    return pd.Timestamp(start) + pd.to_timedelta(np.round(np.asarray(seconds) * 1e6), unit="us")


def learned(source, changes=None, **options):
    """The recipe that `init` drafts when it is told nothing, and what `learn` extracts by it."""
    recipe = drafted(source, changes, **{"rates": {}} | options)
    return recipe, learning_table(recipe, source.parent)


def rates(recipe):
    return {name: channel.rate for name, channel in recipe.channels.items()}


def samples_of(recipe, source, cycle="a"):
    channels = load_signals(recipe, source.parent, cycle).channels
    return {name: channel.values.tolist() for name, channel in channels.items()}
