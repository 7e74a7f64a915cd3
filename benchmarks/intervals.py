"""How often the 95 % interval of a share lies under the truth, on simulated groups of 3 to 39 cycles."""

import numpy as np

from knowledge.data.tally import share

TRIALS, GROUPS = 2_000, (3, 5, 8, 15, 30, 60)

random = np.random.default_rng(0)
print("| true share | correlation within a group |", " | ".join(f"{n} groups" for n in GROUPS), "|")
for truth, correlation in ((0.05, 0.1), (0.05, 0.3), (0.2, 0.1), (0.2, 0.3), (0.2, 0.6)):
    missed, evenness = np.zeros(len(GROUPS)), 1 / correlation - 1
    for at, groups in enumerate(GROUPS):
        for _ in range(TRIALS):
            group = np.repeat(np.arange(groups), random.integers(3, 40, groups))
            chances = random.beta(evenness * truth, evenness * (1 - truth), groups)
            missed[at] += share(random.random(len(group)) < chances[group], group).high < truth
    print(f"| {truth} | {correlation} |", " | ".join(f"{100 * n / TRIALS:.1f}" for n in missed), "|")
