"""One GA–ELM: search on validation rows, then solve the winner in float64."""

from collections.abc import Callable

import numpy as np

from predictor.network import ACTIVATIONS, Networks
from predictor.training import elm
from predictor.training.genetic import Search
from predictor.training.genomes import Genome
from predictor.training.ranking import LANES, validation_residuals
from predictor.training.scaling import target_scale, without_lone_extremes
from predictor.training.splits import HoldingOut, Split

UNSOUND = 1e6  # the error of a chromosome whose matrix could not be factorised


class Trial:
    """Scores chromosomes on one split. All that is fitted here is fitted on the split's fitting rows."""

    def __init__(self, genome: Genome, x: np.ndarray, y: np.ndarray, split: Split) -> None:
        fitting, validation = split
        centre, self.spread = target_scale(y[fitting])
        self.genome = genome
        self.decoder = genome.decoder(x[fitting], (y[fitting] - centre) / self.spread)
        # A row drawn twice is fitted once, with twice the weight.
        distinct, counts = np.unique(fitting, return_counts=True)
        self.scored = len(validation)
        # Padding has no weight, and its residuals are dropped.
        distinct, counts, validation = (
            np.pad(part, (0, -len(part) % LANES)) for part in (distinct, counts, validation)
        )
        rows = np.concatenate([distinct, validation])
        self.x = self.decoder.inputs(x[rows]).T.astype(np.float32, order="C")
        self.y = ((y[rows] - centre) / self.spread).T.astype(np.float32, order="C")
        self.root_counts = np.sqrt(counts, dtype=np.float32)

    def residuals(self, chromosomes: np.ndarray) -> np.ndarray:
        """Chromosomes × outputs × validation rows, in the outputs' own units."""
        weights, ridges = self.decoder.decode(chromosomes)
        method = self.genome.activation, self.genome.robust_steps
        residuals = validation_residuals(self.x, self.y, self.root_counts, weights, ridges, *method)
        return residuals[:, :, : self.scored] * self.spread[:, None]


def fit_learner(
    genome: Genome,
    search: Search,
    x: np.ndarray,
    y: np.ndarray,
    holding_out: HoldingOut,
    rows: np.ndarray,
    tick: Callable[[], None],
) -> tuple[Networks, np.ndarray]:
    """A network learned from `rows` alone, and its best validation error at each generation."""
    y = y.copy()
    y[rows] = without_lone_extremes(y[rows])
    splits, sample = genome.plan(rows, holding_out)
    trials = [Trial(genome, x, y, split) for split in splits]
    centre, spread = target_scale(y[sample])

    def errors_of(chromosomes: np.ndarray) -> np.ndarray:
        residuals = np.concatenate([trial.residuals(chromosomes) for trial in trials], axis=2)
        errors = np.mean(np.abs(residuals / spread[:, None]) ** genome.norm, axis=(1, 2)) ** (1 / genome.norm)
        return np.fmin(errors, UNSOUND)

    best, curve = search.run(genome.first(search.population), errors_of, genome.fitness, genome.rng, tick)
    x, y = x[sample], (y[sample] - centre) / spread
    decoder = genome.decoder(x, y)
    (weights,), (ridge,) = decoder.decode(best[None].astype(np.float64))
    hidden = ACTIVATIONS[genome.activation](decoder.inputs(x) @ weights.T)
    readout, intercept = elm.solve(hidden, y, ridge, genome.robust_steps)
    scaling = decoder.scaling
    folded = weights[:, :-1] @ decoder.axes.T * scaling.gain
    arrays = scaling.centre, scaling.floor, scaling.ceiling, folded, weights[:, -1], readout * spread
    return Networks(*(array[None] for array in (*arrays, intercept * spread + centre))), curve
