"""The class score of Błaszczyński, Greco and Słowiński (2007), on bitsets of the learning cases."""

import numpy as np

from drsa_expert.core.bits import pack

_WORDS = 1 << 15
"""Words of one conclusion's bitsets held at once: few enough to stay in the processor's cache."""


class ClassScorer:
    """Scores from `covers` (rules × learning cases), `unions` (rules × classes) and the cases' classes."""

    def __init__(self, covers: np.ndarray, unions: np.ndarray, ranks: np.ndarray) -> None:
        # Rules with one conclusion act as one, so a case costs one OR per fired rule.
        self._unions, conclusion = np.unique(unions, axis=0, return_inverse=True)
        self._conclusion = conclusion.ravel()
        self._covers = pack(covers)
        self._members = pack(self._unions[:, ranks])
        self._classes = pack(np.arange(unions.shape[1])[:, None] == ranks)
        self._class_sizes = np.bincount(ranks, minlength=unions.shape[1])

    def __call__(self, fired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every class's score, and the winner among the classes that a fired rule allows (else -1)."""
        scores = np.zeros((len(fired), len(self._classes)))
        winners = np.empty(len(fired), np.int64)
        step = _WORDS // (self._classes.shape[1] + 1) + 1
        for start in range(0, len(fired), step):
            rows = slice(start, start + step)
            covered, active = self._covered(fired[rows])
            scores[rows] = self._scores(covered, active)
            candidates = active @ self._unions
            best = np.where(candidates, scores[rows], -np.inf).argmax(axis=1)
            winners[rows] = np.where(candidates.any(axis=1), best, -1)
        return scores, winners

    def _covered(self, fired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The learning cases that each conclusion's fired rules cover (conclusions × cases × words), and
        whether it has a fired rule (cases × conclusions)."""
        covered = np.zeros((len(self._unions), len(fired), self._classes.shape[1]), np.uint64)
        active = np.zeros((len(fired), len(self._unions)), bool)
        cases, rules = np.divmod(np.flatnonzero(fired), fired.shape[1])
        conclusions = self._conclusion[rules]
        active[cases, conclusions] = True
        # Each turn takes one more fired rule for every conclusion and case, so no target occurs twice in it.
        targets = conclusions * len(fired) + cases
        order = targets.argsort()
        targets, rules = targets[order], rules[order]
        turns = np.arange(len(targets)) - np.searchsorted(targets, targets)
        flat = covered.reshape(len(self._unions) * len(fired), covered.shape[2])
        for turn in range(turns.max(initial=-1) + 1):
            now = turns == turn
            flat[targets[now]] |= self._covers[rules[now]]
        return covered, active

    def _scores(self, covered: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Cases × classes: the score for each class, less the score against it."""
        scores = np.empty((len(active), len(self._classes)))
        rightly_covered = covered & self._members[:, None]
        for rank, allows in enumerate(self._unions.T):
            pro = np.bitwise_or.reduce(covered[allows])
            contra = np.bitwise_or.reduce(covered[~allows])
            contra_right = np.bitwise_or.reduce(rightly_covered[~allows])
            contra_members = (active[:, ~allows] @ self._unions[~allows]) @ self._class_sizes
            in_favour = _score(_count(pro & self._classes[rank]), _count(pro), self._class_sizes[rank])
            scores[:, rank] = in_favour - _score(_count(contra_right), _count(contra), contra_members)
        return scores


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)


def _score(hits: np.ndarray, covered: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Confidence times coverage; 0 without a hit."""
    return hits * hits / np.maximum(covered * members, 1)
