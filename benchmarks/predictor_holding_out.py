"""Whether the predictor's held-out figures come true: on a new tool after one or two, and on later wafers."""

from itertools import combinations

import number_tables
import numpy as np
import pandas as pd
from common import BENCHMARK

from predictor import BaggedGAELM


def outcome(model, x, y):
    low, high = model.predict_interval(x)
    error, covered = np.abs(model.predict(x) - y).mean(), np.mean((low <= y) & (y <= high))
    return f"MAE {error:.3g}, 90 % intervals of ±{np.mean(high - low) / 2:.3g} cover {covered:.0%}"


def few_tools():
    table = next(table for table in number_tables.public_tasks() if table.name == "milling-wear")
    tools = np.unique(table.groups)
    for learned in [*combinations(tools, 1), *combinations(tools, 2)]:
        rows = np.isin(table.groups, learned)
        model = BaggedGAELM(random_state=0).fit(table.x[rows], table.y[rows], table.groups[rows])
        for tool in np.setdiff1d(tools, learned):
            new = table.groups == tool
            print(f"milling, {' and '.join(learned)} to {tool}: {outcome(model, table.x[new], table.y[new])}")


def later_wafers():
    (table,) = number_tables.wafers()
    time = pd.read_csv(BENCHMARK / "more" / "wafers.csv")["TIMESTAMP"].to_numpy()
    for share in (0.4, 0.5, 0.6, 0.7, 0.8):
        past = time <= np.quantile(time, share)
        for label, given in (("without time", None), ("with time", time[past])):
            model = BaggedGAELM(random_state=0).fit(
                table.x[past], table.y[past], table.groups[past], time=given
            )
            promised = np.nanmean(np.abs(model.held_out_prediction_ - table.y[past]))
            later = outcome(model, table.x[~past], table.y[~past])
            print(f"wafers, first {share:.0%}, {label}: promised MAE {promised:.3g}; later {later}")


if __name__ == "__main__":
    few_tools()
    later_wafers()
