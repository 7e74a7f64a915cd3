"""The search for reducts on small, wide and long tables. The bar: all of 78 x 17 in under a second."""

import time

from classic_scale import simulated
from common import tasks

from drsa_expert import DRSAClassifier
from drsa_expert.reducts import search_reducts

SIMULATED = [
    (78, 17, "unknown"),
    (78, 17, "gain"),
    (78, 17, "gain", 30),
    (2_205, 51, "gain"),
    (100_000, 20, "unknown"),
    (100_000, 20, "gain"),
]


def show(name, table):
    start = time.perf_counter()
    found = search_reducts(table)
    seconds = time.perf_counter() - start
    shape, extent = f"{len(table):,} x {len(table.attributes)}", "all" if found.complete else "partial"
    print(
        f"{name:28} {shape:>13} {len(found.reducts):8,} {extent:8} {len(found.reducts[0]):8} {seconds:7.2f}s"
    )


if __name__ == "__main__":
    search_reducts(simulated(20, 3, "gain"))
    print(f"{'table':28} {'size':>13} {'reducts':>8} {'':8} {'smallest':>8} {'time':>8}")
    for task, frame in tasks("classes"):
        if task["name"] in ("wine-red", "hydraulic-valve", "milling-wear-class"):
            model = DRSAClassifier(task["preferences"], task["classes"], method="classic")
            show(
                task["name"],
                model.fit(frame[list(task["preferences"])], frame[task["outcome"]]).rule_base_.table,
            )
    for rows, columns, preference, *noise in SIMULATED:
        show(f"simulated, {preference}{', noise' * len(noise)}", simulated(rows, columns, preference, *noise))
