"""The class score of Błaszczyński, Greco and Słowiński (2007), on bitsets of the learning cases."""

import numpy as np
from numba import njit

from drsa_expert.core.bits import pack


class ClassScorer:
    """Scores from `covers` (rules × learning cases), `unions` (rules × classes) and the cases' classes."""

    def __init__(self, covers: np.ndarray, unions: np.ndarray, ranks: np.ndarray) -> None:
        # Rules with one conclusion act as one, so a row costs one OR per fired rule.
        seen: dict[bytes, int] = {}
        self._conclusion = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in unions], np.int64)
        self._unions = np.zeros((len(seen), unions.shape[1]), bool)
        self._unions[self._conclusion] = unions
        self._covers = pack(covers)
        self._members = pack(self._unions[:, ranks])
        self._classes = pack(np.arange(unions.shape[1])[:, None] == ranks)

    def __call__(self, fired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every class's score, and the winner among the classes that a fired rule allows (else -1)."""
        scores = np.zeros((len(fired), len(self._classes)))
        winners = np.full(len(fired), -1, np.int64)
        covered = np.empty_like(self._members)
        active = np.empty(len(covered), bool)
        model = (self._conclusion, self._covers, self._unions, self._members, self._classes)
        _score(np.ascontiguousarray(fired), *model, covered, active, scores, winners)
        return scores, winners


@njit(cache=True, nogil=True)
def _popcount(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM turns this loop into one instruction
        word &= word - np.uint64(1)
        count += 1
    return count


@njit(cache=True, nogil=True)
def _score(
    fired: np.ndarray,
    conclusion: np.ndarray,
    covers: np.ndarray,
    unions: np.ndarray,
    members: np.ndarray,
    classes: np.ndarray,
    covered: np.ndarray,
    active: np.ndarray,
    scores: np.ndarray,
    winners: np.ndarray,
) -> None:
    for row in range(fired.shape[0]):
        for union in range(len(active)):
            active[union] = False
            for word in range(covers.shape[1]):
                covered[union, word] = 0
        for rule in range(fired.shape[1]):
            if fired[row, rule]:
                union = conclusion[rule]
                active[union] = True
                for word in range(covers.shape[1]):
                    covered[union, word] |= covers[rule, word]
        for rank in range(len(classes)):
            candidate = False
            hits = support = size = counter_hits = counter_support = counter_size = 0
            for word in range(covers.shape[1]):
                pro = contra = contra_right = contra_members = np.uint64(0)
                for union in range(len(active)):
                    if active[union] and unions[union, rank]:
                        candidate = True
                        pro |= covered[union, word]
                    elif active[union]:
                        contra |= covered[union, word]
                        contra_right |= covered[union, word] & members[union, word]
                        contra_members |= members[union, word]
                hits += _popcount(pro & classes[rank, word])
                support += _popcount(pro)
                size += _popcount(classes[rank, word])
                counter_hits += _popcount(contra_right)
                counter_support += _popcount(contra)
                counter_size += _popcount(contra_members)
            if hits:
                scores[row, rank] = hits * hits / (support * size)
            if counter_hits:
                scores[row, rank] -= counter_hits * counter_hits / (counter_support * counter_size)
            if candidate and (winners[row] < 0 or scores[row, rank] > scores[row, winners[row]]):
                winners[row] = rank
