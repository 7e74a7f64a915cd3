"""Small recordings for the tests, and the way from a draft to a recipe."""

import numpy as np
import pandas as pd
import tomlkit

from features.recordings import Baseline, Recipe, draft_recipe, plan_jobs, run_job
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
