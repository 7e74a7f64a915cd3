"""Which rows each learner learns from, which of them score its chromosomes, and which it is judged on."""

from dataclasses import dataclass

import numpy as np

MIN_ROWS = 4
FOLDS = 5
BLOCKS = 30
BLOCKS_OF_FEW_GROUPS = 6
MAX_GROUP_SHARE = 0.75  # holding out a larger group leaves too little to learn from
PERIODS = 4  # stretches of time that are each predicted from all that came before
FIRST_CUT = 0.4  # the share of the rows before the first such period
MIN_PAST = 0.2  # the least share of the rows that a period may be predicted from

Split = tuple[np.ndarray, np.ndarray]  # the numbers of the rows learned from, and of the rows held out


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows' order in time."""

    rank: np.ndarray  # each row's place in time
    group_start: np.ndarray  # the place of the first row of its group

    @classmethod
    def of(cls, rank: np.ndarray, groups: np.ndarray | None) -> "Timeline":
        """Without groups, each row is a group of its own."""
        if groups is None:
            return cls(rank, rank)
        first = np.full(groups.max() + 1, len(rank))
        np.minimum.at(first, groups, rank)
        return cls(rank, first[groups])

    def splits(self) -> list[Split]:
        """Up to `PERIODS` stretches of time, each held out after all the rows before it.

        Time is cut where a group starts. Groups that run side by side allow no such cut, and are cut through.
        """
        return self._cut_at(self.group_start) or self._cut_at(self.rank)

    def _cut_at(self, starts: np.ndarray) -> list[Split]:
        shares = np.linspace(FIRST_CUT, 1, PERIODS, endpoint=False)
        cuts = np.unique(np.quantile(starts, shares, method="higher"))
        return [
            (np.flatnonzero(self.rank < cut), np.flatnonzero((cut <= starts) & (starts < end)))
            for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
            if cut >= max(2, MIN_PAST * len(starts))  # a cut's place is the number of rows before it
        ]


@dataclass(frozen=True, eq=False)
class HoldingOut:
    """How one table's rows are held out. A unit is a group, or a block of neighbouring rows."""

    units: np.ndarray  # each row's unit
    groups: np.ndarray | None  # each row's group, where whole groups can be held out
    lone_group: bool  # whether one group has all or most of the rows
    timeline: Timeline | None

    @classmethod
    def of(cls, rows: int, groups: np.ndarray | None = None, rank: np.ndarray | None = None) -> "HoldingOut":
        """`groups` numbers each row's group from 0, and `rank` its place in time."""
        timeline = None if rank is None else Timeline.of(rank, groups)
        if groups is None:
            return cls(_blocks(np.arange(rows) if rank is None else rank, BLOCKS), None, False, timeline)
        sizes = np.bincount(groups)
        lone_group = bool(sizes.max() > MAX_GROUP_SHARE * rows)
        # It takes three groups: one to fit, one to score chromosomes, and one to be judged on.
        if len(sizes) >= 3 and not lone_group:
            return cls(groups, groups, False, timeline)
        blocks = _blocks(ranks(groups) if rank is None else rank, BLOCKS_OF_FEW_GROUPS)
        return cls(blocks, None if lone_group else groups, lone_group, timeline)

    @property
    def description(self) -> str:
        """How the rows behind the intervals were held out, for the user."""
        if self.timeline:
            how = "held out forward in time"
        elif self.groups is not None:
            how = f"held out by group ({self.groups.max() + 1} groups)"
        else:
            how = f"held out in {self.units.max() + 1} contiguous blocks"
        if self.lone_group:
            return f"{how}, and widened, as one group can't show how the next will differ"
        return how

    def bags(self, learners: int, rng: np.random.Generator) -> list[Split]:
        """A split for each learner of the ensemble. Folds are dealt again and again, so rows are out equally often."""
        rows = np.arange(len(self.units))
        splits: list[Split] = []
        while len(splits) < learners:
            splits += deal(rows, self.units, FOLDS, rng)
        return splits[:learners]

    def rehearsals(self, learners: int, rng: np.random.Generator) -> list[Split]:
        """Splits for further learners, which only calibrate. There are none where the bags are a fair test.

        Each fair test gets a small ensemble of its own, bagged like the real one so that it disagrees as much.
        """
        splits = []
        for learning, held_out in self._fair_tests():
            if len(learning) < MIN_ROWS:
                splits += [(learning, held_out)] * learners
                continue
            groups = None if self.groups is None else np.unique(self.groups[learning], return_inverse=True)[1]
            rank = ranks(self.timeline.rank[learning]) if self.timeline else None
            bags = HoldingOut.of(len(learning), groups, rank).bags(learners, rng)
            splits += [(learning[bag], held_out) for bag, _ in bags]
        return splits

    def _fair_tests(self) -> list[Split]:
        """Needed where a bag holds later rows than those left out of it, or rows of the same group."""
        rows = np.arange(len(self.units))
        if self.timeline:
            return self.timeline.splits()
        if self.groups is not None and self.groups.max() == 1 and np.bincount(self.groups).min() >= 2:
            first, second = rows[self.groups == 0], rows[self.groups == 1]
            return [(first, second), (second, first)]
        return []

    def validation(self, rows: np.ndarray, folds: int, rng: np.random.Generator) -> list[Split]:
        """Up to `folds` splits of one learner's rows, on which its chromosomes are scored.

        They never go forward in time: all learners would then be chosen on the same few periods, and fail alike.
        """
        if self.groups is not None and np.ptp(self.groups[rows]):
            return deal(rows, self.groups[rows], folds, rng)
        if np.ptp(self.units[rows]):
            return deal(rows, self.units[rows], folds, rng)
        return deal(rows, _blocks(np.arange(len(rows)), BLOCKS_OF_FEW_GROUPS), folds, rng)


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
