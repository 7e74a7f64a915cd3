"""A cycle's risk, and the promise that sets a limit on it.

The risk is one number for each decision and target, which rises as the cycle looks worse. Only its order matters.
"""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict

from knowledge.base.wording import count, listed, rate_text

NO_LIMIT = 1e300
"""Stands for infinity in a threshold, which JSON can't hold."""


class Promise(BaseModel):
    """What a version promises for one decision or target, and the threshold that keeps it."""

    model_config = ConfigDict(frozen=True)

    rate: float
    """The escape rate that was asked for."""
    escapes: float
    """The share of bad cycles that could pass. It is above `rate` where there were too few to show that."""
    bad_cycles: int
    """The held-out cycles that deserved `stop`."""
    evidence: float
    """How many independent cycles those are worth."""
    threshold: float
    """A cycle may be ok only if the risk that the page, or the predicted size, gives it is below this."""
    predictor_threshold: float | None = None
    """The same for the risk that a decision's predictor gives, if it has one. That one then keeps the rate."""
    good_not_ok: float | None
    """The share of good cycles that this decision or target alone keeps from being ok."""
    informed: bool
    """Whether the model tells bad from good on held-out cycles. If not, every cycle gets `check`."""
    written_rules_clear: bool = False
    """Whether a written rule for good cycles lifts the threshold. It does unless that breaks the promise."""

    @property
    def limit(self) -> float:
        """The threshold that keeps the rate."""
        return self.threshold if self.predictor_threshold is None else self.predictor_threshold


def promise_sentence(promises: Mapping[str, Promise], price: float | None = None) -> str:
    """The promise in words, the same wherever it is shown. What can't be promised comes first.

    `promises` are those of the decisions and targets that can stop the machine, and the weakest counts. `price` is
    the share of good cycles that don't get ok.

    >>> kept = Promise(rate=0.05, escapes=0.05, bad_cycles=80, evidence=80, threshold=0, good_not_ok=0, informed=True)
    >>> promise_sentence({"burn": kept}, price=0.031)
    'At worst 1 bad part in 20 passes; 3 good parts in 100 get checked.'
    """
    if blind := [name for name, each in promises.items() if not each.informed]:
        return f"Nothing was learned about {listed(blind)}, so every part gets checked."
    shown = {name: each for name, each in promises.items() if each.bad_cycles}
    untried = [name for name in promises if name not in shown]
    doubts, parts = [], []
    if untried:
        doubts.append(f"No escape rate can be promised for {listed(untried)}: too few bad parts are known.")
    elif not promises:
        doubts.append("No escape rate is promised: no bad part is known yet.")
    if short := [each.rate for each in shown.values() if each.escapes > each.rate]:
        doubts.append(f"Too few separate bad parts to show {rate_text(min(short))}.")
    if shown:
        escapes = max(each.escapes for each in shown.values())
        # Rounding never promises more than was shown.
        one_in, in_100 = int(1 / max(escapes, 1e-9) + 1e-6), np.ceil(100 * escapes - 1e-6)
        share = f"1 bad part in {one_in:,} passes" if one_in > 1 else f"{in_100:.0f} bad parts in 100 pass"
        parts.append(f"at worst {share}" if escapes else "no bad part passes")
    if price is not None:
        checked = round(100 * price)
        many = count(checked, "good part") if checked else "under 1 good part"
        parts.append(f"{many} in 100 {'get' if checked > 1 else 'gets'} checked")
    sentence = "; ".join(parts)
    return " ".join([*doubts, f"{sentence[0].upper()}{sentence[1:]}."] if sentence else doubts)


def passing(risk: np.ndarray, threshold: float) -> np.ndarray:
    """Whether each risk is low enough for `ok`."""
    return np.maximum(risk, -NO_LIMIT) < threshold


def tolerance_risk(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far each value lies outside its tolerance, in the target's unit; below 0 if it is inside."""
    return np.maximum(low - values, values - high)
