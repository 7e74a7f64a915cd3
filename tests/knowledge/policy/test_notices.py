import numpy as np
import pandas as pd
import pytest

from features.lives.memory import Memory
from knowledge.policy.findings import Finding
from knowledge.policy.lives.arrivals import QUIET, Notices, standing


@pytest.mark.parametrize("chunk", [1, 7, 200])
def test_a_notice_is_told_when_it_begins_on_each_machine_and_stands_if_it_lasts(chunk):
    machines, holds = np.array(["a", "b"] * 100, dtype=object), np.zeros(200, bool)
    holds[[*range(10, 30, 2), 11, 11 + 2 * QUIET, 151]] = True
    state, told = {}, []
    for start in range(0, 200, chunk):
        memory = Memory()
        memory.load(state)
        notices = Notices(memory, memory.slots(*pd.factorize(machines[start : start + chunk])))
        notices.tell(Finding("the clock stands still", holds[start : start + chunk]), stands_after=10)
        told += [start + row for row in notices.texts]
        state = memory.dump()
    assert sorted(told) == [10, 11, 151]
    assert (standing(state["a"]), standing(state["b"])) == (["the clock stands still"], [])
