"""What is remembered of the sensors: their usual values, values that stand still, and doubts that last.

A version starts from the usual values of its learning cycles. On a machine that learning never saw, the sensors may
read higher or lower. An input that was steady in learning shows by how much, and is corrected. With one that moved,
nobody can tell the sensor from the process, so there are no grounds for a verdict.
"""

import numpy as np

from features.lives.history import long_repeats, spells
from features.lives.memory import NOBODY, Topics
from features.lives.usual import (
    ACCEPTED,
    RUN_IN,
    SEEN,
    USUAL,
    USUAL_WIDTH,
    Course,
    accept,
    count_shown,
    follow_usual,
)
from knowledge.policy.doubts import NormalModel
from knowledge.policy.findings import Finding
from knowledge.policy.inputs import ModelInputs
from knowledge.policy.lives.arrivals import NOTICE, Arrivals
from knowledge.policy.lives.past import Doubts
from knowledge.policy.policy import Known
from knowledge.policy.reasons.about_inputs import DoubtWords

_LEARNED_CYCLES, _USUAL, _HAS_MOVED = "learned cycles", "usual ", " has moved"
_FIRST_LEVEL = "first level "
"""The topic of an input's count of values, and of its usual value when that count reached `_SETTLED`."""
_SETTLED = 100
"""From then on the correction stays as it is, so that a later drift shows as it would on a learned machine."""
_SURE_AFTER = 5
_STEADY = 4.0
"""Nine in ten values of a steady input lie within a span of so many units of noise. Noise alone gives 3.3."""
_UNLIKE = 0.7
"""In units of noise: three standard errors of the mean of a run-in."""
LASTING = 10
"""A doubt that has held for so many cycles is no chance, and its notice stands."""
_OUTSIDE, _ACCEPTED, _REPEATS, _MISFITS = "outside ", "accepted ", "repeats ", "misfits "
_FITS_IN_A_ROW = 8
"""So many cycles in a row must fit before a sensor that has kept failing to is believed again."""
_RECENT = 30
"""A new usual is the mean of about so many of the last cycles that left a band."""
_FORGOTTEN = 1000
"""A cycle so far back weighs no more in that mean than rounding does."""
_OFTEN = 0.1


def start_from_version(new: Arrivals, known: Known, slot: int, row: int) -> None:
    """Give a combination what the version knows of it, wherever the state knows less. `row` is its first cycle."""
    learned = new.memory.table(_LEARNED_CYCLES, 1)[slot]
    is_other_version, learned[0] = learned[0] != known.cycles, known.cycles
    for name, last in known.last.items():
        kept = new.memory.table(_USUAL + name, USUAL_WIDTH)[slot]
        if not kept[SEEN] or (is_other_version and kept[SEEN] < min(last[SEEN], RUN_IN)):
            if new.places.times is not None and new.places.times[row] < known.midway:
                kept[:], kept[SEEN], kept[[USUAL, ACCEPTED]] = 0.0, last[SEEN], known.first[name]
            else:
                kept[:] = last


def follow_usual_values(new: Arrivals, slots: np.ndarray) -> dict[str, np.ndarray]:
    """Fill in the usual values, their steps and the run-in. Gives the usual value of each input that is followed."""
    inputs, usual = new.inputs, {}
    for name, leeway in inputs.policy.usual.leeways.items():
        table = new.memory.table(_USUAL + name, USUAL_WIDTH)
        course = follow_usual(slots, new.values[:, inputs.column[name]], table, leeway)
        usual[name], (column, *features) = course.usual, _own_columns(inputs, name)
        inputs.set_usual(new.values, name, course.usual)
        # A step blinds nothing unless a rule, predictor or band sets the input against its usual value.
        if features or inputs.required[column]:
            new.past.steps[name] = course.refused(leeway)
            _tell_move(new, name, course)
    if new.settings.data.per:
        needed = [column for column in inputs.columns(list(usual)) if inputs.required[column]]
        shows = ~np.isnan(new.values[:, needed]).any(axis=1)
        shown = count_shown(slots, shows, new.memory.table("shown", 1))
        shown += new.memory.table(_LEARNED_CYCLES, 1)[slots, 0]
        new.past.run_in = np.where((shown <= RUN_IN) & (slots >= 0), shown, 0)
        for name in usual if RUN_IN in new.past.run_in else ():
            _tell_unlike(new, name, usual[name], new.past.run_in == RUN_IN)
    return usual


def _own_columns(inputs: ModelInputs, name: str) -> list[int]:
    """The column of an input's usual value, and then those of its distances from that which are in use."""
    features = (inputs.settings.feature_of(name, kind) for kind in ("usual", "minus_usual", "to_usual"))
    return [inputs.column[each] for each in features if each in inputs.column]


def _tell_move(new: Arrivals, name: str, course: Course) -> None:
    """Give notice of a usual value that has moved further than it did in learning, or is left behind."""
    leeway, per = new.inputs.policy.usual.leeways[name], new.settings.data.per
    is_left = ~np.isnan(new.past.steps[name]) & (course.step_for >= _SURE_AFTER)
    has_moved = is_left | (np.abs(leeway.change(course.accepted, course.usual)) > leeway.wander)

    def words(rows: np.ndarray) -> np.ndarray:
        level = np.where(is_left, course.level, course.usual)
        is_a_step = np.abs(level - course.usual) > np.abs(level - course.accepted)
        ends = np.where(is_a_step, course.usual, course.accepted), level
        was, now = (new.inputs.all_shown(new.inputs.column[name], each[rows]) for each in ends)
        where = " (" + new.places.described(per, rows) + ")" if per else ""
        return f"{name} has moved from " + was + " to " + now + where + ": look at the sensor and the process"

    new.tell(Finding(name + _HAS_MOVED, has_moved, words), stands_after=RUN_IN)


def _tell_unlike(new: Arrivals, name: str, usual: np.ndarray, is_run_in: np.ndarray) -> None:
    """At the end of a run-in, give notice of a usual value that is unlike that of all the learned combinations."""
    start, column = new.inputs.policy.usual, new.inputs.column[name]
    if not (known := [each.last[name][USUAL] for each in start.known.values() if each.last[name][SEEN]]):
        return
    ends, leeway = np.array([min(known), max(known)]), start.leeways[name]
    is_unlike = np.abs(leeway.change(np.clip(usual, *ends), usual)) > _UNLIKE * leeway.noise

    def words(rows: np.ndarray) -> np.ndarray:
        who = new.places.described(new.settings.data.per, rows)
        own = new.inputs.all_shown(column, usual[rows], 3)
        learned = " to ".join(dict.fromkeys(new.inputs.all_shown(column, ends, 3)))
        ending = f" where learning had {learned}: measure some of its parts"
        return who + f" is run in, with a usual {name} of " + own + ending

    new.tell(Finding(f"a new usual {name}", is_run_in & is_unlike, words))


def correct_newcomers(new: Arrivals, slots: np.ndarray, usual: dict[str, np.ndarray]) -> None:
    """Correct the values of combinations that learning never saw, or note what lacks grounds.

    `slots` has NOBODY for the cycles of the others.
    """
    inputs, values, leeways = new.inputs, new.values, new.inputs.policy.usual.leeways
    moving = [name for name in leeways if _moves(inputs, name)]
    # Beside an input in use that moves, the others' levels may well be those of another job.
    can_correct = not inputs.required[inputs.columns(moving)].any()
    steady, differs = {}, np.zeros(len(values), bool)
    for name, leeway in leeways.items():
        (column, of_usual), level = inputs.with_usual(name), _first_level(new, slots, name, usual[name])
        if can_correct and name not in moving:
            low, middle, high = inputs.quantiles(of_usual, (0.1, 0.5, 0.9))
            steady[name] = level, middle
            differs |= np.abs(level - middle) > high - low
        elif _is_judged_raw(inputs, name):
            ends = inputs.quantiles(column if name in moving else of_usual, (0.05, 0.95))
            beyond = leeway.change(np.clip(level, *ends), level)
            new.past.unlike[f"its usual {name}"] = np.abs(beyond) > _UNLIKE * leeway.noise
    if not differs.any():
        return
    new.past.as_read = values.copy("F")
    for name, (level, middle) in steady.items():  # All of them together, so that they still fit each other.
        by_ratio, both = leeways[name].is_relative & (level > 0), values[:, inputs.with_usual(name)].T
        corrected = np.where(by_ratio, both * middle / np.where(by_ratio, level, 1), both + middle - level)
        values[:, inputs.column[name]], own_usual = np.where(differs, corrected, both)
        inputs.set_usual(values, name, own_usual)


def _is_judged_raw(inputs: ModelInputs, name: str) -> bool:
    """Whether verdicts rest on an input without its usual value. A written rule is no help to learned models."""
    own = _own_columns(inputs, name)
    if inputs.column[name] in inputs.of_learned_models:
        return inputs.of_learned_models.isdisjoint(own)
    return inputs.required[inputs.column[name]] and not inputs.required[own].any()


def _moves(inputs: ModelInputs, name: str) -> bool:
    """Whether the learning cycles showed more than noise in an input: wear, drift or steps."""
    leeway, freshness = inputs.policy.usual.leeways[name], inputs.policy.lives.freshness
    own, usual = (leeway.change(*inputs.quantiles(each, (0.05, 0.95))) for each in inputs.with_usual(name))
    wears = freshness is not None and name in freshness.weights
    return bool(wears or own > _STEADY * leeway.noise or usual > leeway.noise)


def _first_level(new: Arrivals, slots: np.ndarray, name: str, usual: np.ndarray) -> np.ndarray:
    """For each cycle, the usual value of its combination's first cycles; NaN for a learned combination."""
    table, has_usual = new.memory.table(_FIRST_LEVEL + name, 2), (slots != NOBODY) & ~np.isnan(usual)
    seen = count_shown(slots, ~np.isnan(new.values[:, new.inputs.column[name]]), table)
    is_early = has_usual & (seen <= _SETTLED)
    table[slots[is_early], 1] = usual[is_early]
    return np.where(is_early, usual, np.where(has_usual, table[slots, 1], np.nan))


def accepted(topics: Topics) -> Topics:
    """What is remembered of a combination once someone has said that its present values are the new usual."""
    kept = {topic: np.array(row) for topic, row in topics.items() if not topic.startswith(_FIRST_LEVEL)}
    for topic, row in kept.items():
        if topic.startswith(_USUAL):
            accept(row)
    return {topic: row.tolist() for topic, row in kept.items()}


def acknowledged(topics: Topics, notices: list[str]) -> Topics:
    """What is remembered of a combination once some notices are cleared: further moves count from here."""
    moved = topics.keys() & {_USUAL + each.removesuffix(_HAS_MOVED) for each in notices}
    return topics | {topic: [*topics[topic][:ACCEPTED], topics[topic][USUAL]] for topic in moved}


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
    return _tell_doubts(new, doubts)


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
            counts = spells(new.machines, new.numbers, misfits, new.memory.table(topic, 2), _FITS_IN_A_ROW)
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


def _tell_doubts(new: Arrivals, doubts: Doubts) -> np.ndarray:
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
