"""Bagging: which rows each learner gets, running the learners side by side, and calibrating on held-out rows."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import cycle, islice
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from threadpoolctl import ThreadpoolController

from predictor.ensemble import MIN_ROWS, row_scale

BAGS = 5  # a learner's bag leaves out one of so many shares of the rows
BLOCKS = 30
BLOCKS_OF_FEW_GROUPS = 6
MAX_GROUP_SHARE = 0.75  # holding out a larger group leaves too little to learn from
PERIODS = 4  # stretches of time that are each predicted from all that came before
FIRST_CUT = 0.4  # the share of the rows before the first such period
MIN_PAST = 0.2  # the least share of the rows that a period may be predicted from
MAX_SCORES = 2000
WIDENED_LEVEL = 0.9  # the level at which the widening for few groups is worked out
LONE_GROUP_WIDENING = 2.0  # one group shows nothing of how the next will differ, so this is a convention

Split = tuple[np.ndarray, np.ndarray]  # the numbers of the rows learned from, and of the rows held out
T = TypeVar("T")
Progress = Callable[[int, int], None]
Tick = Callable[[], None]

_THREAD_POOLS = ThreadpoolController()  # Finding the libraries takes longer than a small fit's search.


class Bagging:
    """How one table's rows are shared among learners: in whole groups, or else in blocks of neighbouring rows.

    `groups` numbers each row's group from 0, and `rank` its place in time. `units` has each row's group or block.
    """

    def __init__(self, rows: int, groups: np.ndarray | None = None, rank: np.ndarray | None = None) -> None:
        self.rank = rank
        self.lone_group = groups is not None and np.bincount(groups).max() > MAX_GROUP_SHARE * rows
        self.groups = None if self.lone_group else groups  # where whole groups can be held out
        if groups is None:
            self.units = _blocks(np.arange(rows) if rank is None else rank, BLOCKS)
        elif groups.max() >= 2 and not self.lone_group:
            # It takes three groups: one to fit, one to score chromosomes, and one to be judged on.
            self.units = groups
        else:
            self.units = _blocks(ranks(groups) if rank is None else rank, BLOCKS_OF_FEW_GROUPS)

    def plan(
        self, learners: int, folds: Sequence[Split], rng: np.random.Generator
    ) -> tuple[list[Split], list[Split]]:
        """The splits of the ensemble's learners, and those of further learners, which only calibrate.

        A few folds that hold out every row serve as the bags themselves. Any others, such as those that go
        forward in time, each get a small ensemble of their own, bagged so that it disagrees like the real one.
        """
        rows = len(self.units)
        whole = 3 <= len(folds) <= learners and all(sum(map(len, fold)) == rows for fold in folds)
        if whole and len(np.unique(np.concatenate([held_out for _, held_out in folds]))) == rows:
            return list(islice(cycle(folds), learners)), []
        bags, further, each = self._bags(learners, rng), [], math.ceil(learners / BAGS)
        for learning, held_out in folds:
            if len(learning) < MIN_ROWS:
                further += [(learning, held_out)] * each
                continue
            groups = None if self.groups is None else np.unique(self.groups[learning], return_inverse=True)[1]
            rank = None if self.rank is None else ranks(self.rank[learning])
            own = Bagging(len(learning), groups, rank)._bags(each, rng)
            further += [(learning[bag], held_out) for bag, _ in own]
        return bags, further

    def _bags(self, learners: int, rng: np.random.Generator) -> list[Split]:
        """A split for each learner. The units are dealt again and again, so rows are left out equally often."""
        splits: list[Split] = []
        while len(splits) < learners:
            splits += deal(np.arange(len(self.units)), self.units, BAGS, rng)
        return splits[:learners]

    def validation(self, rows: np.ndarray, folds: int, rng: np.random.Generator) -> list[Split]:
        """Up to `folds` splits of one learner's rows, on which its chromosomes are scored.

        They never go forward in time: all learners would then be chosen on the same few periods, and fail alike.
        """
        if self.groups is not None and np.ptp(self.groups[rows]):
            return deal(rows, self.groups[rows], folds, rng)
        if np.ptp(self.units[rows]):
            return deal(rows, self.units[rows], folds, rng)
        return deal(rows, _blocks(np.arange(len(rows)), BLOCKS_OF_FEW_GROUPS), folds, rng)


def default_folds(bagging: Bagging, groups: np.ndarray | None) -> tuple[list[Split], str]:
    """Folds for a caller who gives none, and how they hold rows out. None are needed where the bags will do."""
    rank, rows = bagging.rank, np.arange(len(bagging.units))
    if rank is not None:
        starts = rank if groups is None else pd.Series(rank).groupby(groups).transform("min").to_numpy()
        # Groups that run side by side allow no cut between them, and are cut through.
        return _forward(rank, starts) or _forward(rank, rank), "forward in time"
    if bagging.groups is None:
        return [], f"in {bagging.units.max() + 1} contiguous blocks"
    sizes = np.bincount(bagging.groups)
    folds = [(rows[groups != group], rows[groups == group]) for group in (1, 0)]
    return folds if len(sizes) == 2 and sizes.min() >= 2 else [], f"by group ({len(sizes)} groups)"


def _forward(rank: np.ndarray, starts: np.ndarray) -> list[Split]:
    """Up to `PERIODS` stretches of time, each held out after all the rows before it, and cut at `starts`."""
    shares = np.linspace(FIRST_CUT, 1, PERIODS, endpoint=False)
    cuts = np.unique(np.quantile(starts, shares, method="higher"))
    return [
        (np.flatnonzero(rank < cut), np.flatnonzero((cut <= starts) & (starts < end)))
        for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
        if cut >= max(2, MIN_PAST * len(starts))  # a cut's place is the number of rows before it
    ]


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in sorted order, from 0. Equal values keep their order."""
    return values.argsort(kind="stable").argsort()


def _blocks(places: np.ndarray, count: int) -> np.ndarray:
    return places * min(count, len(places)) // len(places)


def deal(rows: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> list[Split]:
    """Share the rows' units out at random, and hold out each share once. Fewer units give fewer splits."""
    distinct, index = np.unique(units, return_inverse=True)
    fold = rng.permutation(len(distinct))[index] % folds
    return [(rows[fold != number], rows[fold == number]) for number in range(min(folds, len(distinct)))]


def at_most(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """The rows, or a random `limit` of them in order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def calibrate(
    y: np.ndarray, answered: Sequence[tuple[np.ndarray, np.ndarray]], bagging: Bagging
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `noise`, `scores` and `held_out` of an `Ensemble`, from each learner's held-out rows and answers."""
    answers = np.full((len(answered), *y.shape), np.nan)
    for learner, (own_rows, own) in enumerate(answered):
        answers[learner, own_rows] = own
    rows = ~np.isnan(answers).all(axis=(0, 2))
    answers, voters = answers[:, rows], ~np.isnan(answers[:, rows])
    value = answers.mean(axis=0, where=voters)
    variance = np.square(answers - value).sum(axis=0, where=voters) / np.maximum(voters.sum(axis=0) - 1, 1)
    residuals = y[rows] - value
    noise = np.maximum(np.abs(residuals).mean(axis=0), 1e-100)
    scale = row_scale(noise, variance)
    scores = residuals / scale
    if bagging.lone_group:
        scores *= LONE_GROUP_WIDENING
    elif bagging.groups is not None:
        scores *= [widening(column, bagging.groups[rows]) for column in scores.T]
    kept = np.linspace(0, len(scores) - 1, min(len(scores), MAX_SCORES)).round().astype(int)
    held_out = np.full((2, *y.shape), np.nan)
    held_out[:, rows] = value, scale
    return noise, np.sort(scores, axis=0)[kept], held_out


def widening(scores: np.ndarray, groups: np.ndarray) -> float:
    """The factor, 1 or more, by which one output's scores understate those of a new group.

    A score is its group's offset plus scatter. The scatter is known from many rows, but the offsets only from
    a few groups, so the next offset follows Student's t with as many degrees of freedom as there are groups.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    offsets = np.bincount(group, scores) / sizes
    if len(sizes) == len(scores) or not scores.any():  # rows are the evidence, or nothing was missed
        return 1.0
    scatter_variance = np.square(scores - offsets[group]).sum() / (len(scores) - len(sizes))
    # A small group's mean is partly scatter.
    offset_variance = max(np.average(offsets**2 - scatter_variance / sizes, weights=sizes), 0)
    share = offset_variance / (offset_variance + scatter_variance)
    quantile = (1 + WIDENED_LEVEL) / 2
    count = max(len(sizes), 2)
    # In standard deviations: how far the next offset may lie, and how far those seen are expected to reach.
    needed = stdtrit(count, quantile)
    seen = ndtri(min(quantile, 1 - 0.5 / (count + 1)))
    return float(np.sqrt(1 - share + share * (needed / seen) ** 2))


def run_all(
    jobs: Sequence[Callable[[Tick], T]], ticks: int, workers: int, progress: Progress | None
) -> list[T]:
    """Each job's result. A job calls its argument `ticks` times, and is stopped there if `progress` raises."""
    events: SimpleQueue[Future[T] | None] = SimpleQueue()  # None for a tick, or a job that has ended
    stopped, total = Event(), len(jobs) * ticks

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError
        events.put(None)

    # One BLAS thread each: faster for matrices this small, and sums don't depend on the cores.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(workers)
        try:
            futures = [pool.submit(job, tick) for job in jobs]
            for future in futures:
                future.add_done_callback(events.put)
            for done in range(1, total + 1):
                while ended := events.get():
                    ended.result()  # raises the job's error at once, if it had one
                if progress:
                    progress(done, total)
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
