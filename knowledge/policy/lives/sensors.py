"""What is remembered of each machine's sensors: values that stand still, and doubts that last."""

import numpy as np

from features.lives.history import long_repeats, spells
from features.lives.memory import Topics
from knowledge.policy.doubts import NormalModel
from knowledge.policy.lives.arrivals import NOTICE, Arrivals
from knowledge.policy.lives.past import Doubts
from knowledge.policy.reasons.about_inputs import DoubtWords

LASTING = 10
"""A doubt that has held for so many cycles is no chance, and its notice stands."""
_OUTSIDE, _ACCEPTED, _REPEATS, _MISFITS = "outside ", "accepted ", "repeats ", "misfits "
_SETTLED = 8
"""So many cycles in a row must fit before a sensor that has kept failing to is believed again."""
_RECENT = 30
"""A new usual is the mean of about so many of the last cycles that left a band."""
_FORGOTTEN = 1000
"""A cycle so far back weighs no more in that mean than rounding does."""
_OFTEN = 0.1


def follow_doubts(new: Arrivals) -> np.ndarray:
    """Find the doubts about the next cycles. Gives for how many cycles each one's longest doubt has lasted."""
    normal, shifts = new.model.normal, None
    if _ACCEPTED + normal.key in new.memory.topics():
        accepted = new.memory.table(_ACCEPTED + normal.key, len(normal.learned.bands))[new.machines]
        shifts = np.zeros((len(new.machines), len(normal.bands)))
        shifts[:, list(normal.movable)] = accepted[:, list(normal.movable.values())]
    new.past.doubts = doubts = normal.examine(new.values, shifts)
    _find_repeats(new, doubts)
    _find_unsettled(new, doubts)
    if not doubts.columns and doubts.repeats is None:
        return np.zeros(len(new.values))
    _remember_outside(new, doubts)
    return _tell(new, doubts)


def with_new_usual(normal: NormalModel, topics: Topics) -> Topics:
    """What is remembered of a machine once someone has said that its present values are the new usual.

    Each learned band that the machine has lately kept leaving moves to where the values lie now.
    """
    topics = {topic: numbers for topic, numbers in topics.items() if not topic.startswith((NOTICE, _MISFITS))}
    latest, count, *recent = topics.pop(_OUTSIDE + normal.key, [0.0, 0.0])
    if count > 1 and topics["cycles"][0] - latest < LASTING:
        means, shares = np.reshape(recent, (2, -1))
        shifts = topics.get(_ACCEPTED + normal.key, 0.0)
        has_moved = shares > max(_OFTEN, 1 / count)
        topics[_ACCEPTED + normal.key] = np.where(has_moved, means - normal.middles, shifts).tolist()
    return topics


def _find_repeats(new: Arrivals, doubts: Doubts) -> None:
    normal = new.model.normal
    if not normal.measured:
        return
    table = new.memory.table(_REPEATS + normal.repeats_key, 2 * len(normal.measured))
    values = new.read.as_read[:, normal.measured]
    if (repeats := long_repeats(new.readable(new.machines), values, table, normal.most_repeats)).any():
        doubts.repeats = np.zeros((len(values), len(new.inputs.names) + 1))
        doubts.repeats[:, [*normal.measured, -1]] = repeats
        doubts.suspects |= doubts.repeats[:, :-1] > 0


def _find_unsettled(new: Arrivals, doubts: Doubts) -> None:
    """A slightly rescaled sensor still fits the others now and then."""
    normal, topics = new.model.normal, new.memory.topics()
    for index in sorted(normal.vouching, key=lambda index: normal.sources[index]):
        topic, misfits = f"{_MISFITS}{normal.key} {normal.movable[index]}", doubts.outside[:, index]
        if topic in topics or misfits.any():
            counts = spells(new.machines, new.numbers, misfits, new.memory.table(topic, 2), _SETTLED)
            column = normal.sources[index]
            if (holds := (counts >= LASTING) & ~misfits & ~doubts.suspects[:, column]).any():
                doubts.unsettled[new.inputs.names[column]] = holds
                doubts.suspects[:, column] |= holds


def _remember_outside(new: Arrivals, doubts: Doubts) -> None:
    """For each learned band: its mean in the machine's present spell of such cycles, and how often it was left."""
    normal = new.model.normal
    own, places, width = list(normal.movable), list(normal.movable.values()), len(normal.learned.bands)
    is_outside = np.asarray(doubts.outside[:, own].any(axis=1))
    for slot in set(new.machines[is_outside].tolist()):
        rows = np.flatnonzero(is_outside & (new.machines == slot))
        table = new.memory.table(_OUTSIDE + normal.key, 2 + 2 * width)
        counts = spells(new.machines[rows], new.numbers[rows], is_outside[rows], table, LASTING - 1)
        last = int(min(counts[-1], _FORGOTTEN))
        rows, counts = rows[-last:], counts[-last:]
        banded, seen = normal.banded(new.values[rows]), np.zeros((len(rows), 2, width))
        shifted = banded if doubts.shifts is None else banded - doubts.shifts[rows]
        seen[:, 0, places] = np.where(np.isnan(banded[:, own]), normal.middles[places], banded[:, own])
        seen[:, 1, places] = ((shifted < normal.low) | (shifted > normal.high))[:, own]
        means = np.where(counts[0] > 1, table[slot, 2:], 0.0)
        for count, cycle in zip(np.minimum(counts, _RECENT), seen.reshape(len(rows), -1), strict=True):
            means += (cycle - means) / count
        table[slot, 2:] = means


def _tell(new: Arrivals, doubts: Doubts) -> np.ndarray:
    """Give notice of each doubt when it begins.

    Where every doubt gives check anyway, only one that lasts is worth a notice. Usual values tell their own steps.
    """
    normal, is_read = new.model.normal, ~new.read.marked(new.read.errors)
    words, is_alone = DoubtWords(normal, new.read, doubts), normal.learned.is_alone
    lasting, passing = [*words.frozen(), *words.unseen()], list(words.missing())
    for index, finding in words.left_bands.items():
        if not finding.by_person:
            (lasting if index in normal.movable else passing).append(finding)
    lasted = np.zeros(len(is_read))
    for each in lasting:
        lasted = np.maximum(lasted, new.tell(each.where(is_read), LASTING, LASTING if is_alone else 1))
    for each in () if is_alone else passing:
        lasted = np.maximum(lasted, new.tell(each.where(is_read)))
    return lasted
