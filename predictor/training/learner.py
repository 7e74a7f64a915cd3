"""One GA–ELM: search for its smooth neurons, solve the winner in float64, and add its box neurons."""

from collections.abc import Callable

import numpy as np

from predictor.network import ACTIVATIONS, Boxes, Networks, SmoothNeurons
from predictor.training.bagging import Bagging, Split, at_most
from predictor.training.boxes import BoxRows, choose_mix, grow_boxes
from predictor.training.elm import LANES, solve, target_scale, validation_residuals, without_lone_extremes
from predictor.training.genetic import Decoder, GeneticSearch, Genome

UNSOUND = 1e6  # the error of a chromosome whose matrix could not be factorised
# The most rows of a split on which the mix is chosen. Boxes need more than the search has, to show their worth.
MIX_ROWS = 2000


class SplitScorer:
    """Scores chromosomes on one split. All that is fitted here is fitted on the split's fitting rows."""

    def __init__(self, genome: Genome, x: np.ndarray, y: np.ndarray, split: Split) -> None:
        limits = zip(split, genome.search_rows, strict=True)
        fitting, validation = (at_most(rows, most, genome.rng) for rows, most in limits)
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


class SmoothLayer:
    """One chromosome's smooth neurons, with their output weights solved in float64."""

    def __init__(
        self, genome: Genome, decoder: Decoder, chromosome: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> None:
        self.decoder, self._activate = decoder, ACTIVATIONS[genome.activation]
        (self.weights,), (ridge,) = decoder.decode(chromosome[None].astype(np.float64))
        self.readout, self.intercept = solve(self._hidden(x), y, ridge, genome.robust_steps)

    def samples(self, x: np.ndarray, y: np.ndarray) -> list[BoxRows]:
        """For each output, these rows as the box neurons get them."""
        fit = self._hidden(x) @ self.readout + self.intercept
        scaled = self.decoder.scaling.apply(x).astype(np.float32, order="C")
        return [BoxRows(scaled, y[:, output], fit[:, output]) for output in range(y.shape[1])]

    def _hidden(self, x: np.ndarray) -> np.ndarray:
        return self._activate(self.decoder.inputs(x) @ self.weights.T)


def fit_learner(
    genome: Genome,
    search: GeneticSearch,
    trees: int,
    x: np.ndarray,
    y: np.ndarray,
    bagging: Bagging,
    rows: np.ndarray,
    tick: Callable[[], None],
) -> tuple[Networks, np.ndarray]:
    """A network learned from `rows` alone, and its best validation error at each generation."""
    y = y.copy()
    y[rows] = without_lone_extremes(y[rows])
    splits, sample = genome.plan(rows, bagging)
    scorers = [SplitScorer(genome, x, y, split) for split in splits]
    centre, spread = target_scale(y[sample])

    def errors_of(chromosomes: np.ndarray) -> np.ndarray:
        residuals = np.concatenate([scorer.residuals(chromosomes) for scorer in scorers], axis=2)
        errors = np.mean(np.abs(residuals / spread[:, None]) ** genome.norm, axis=(1, 2)) ** (1 / genome.norm)
        return np.fmin(errors, UNSOUND)

    best, curve = search.run(genome.first(search.population), errors_of, genome.fitness, genome.rng, tick)
    y = (y - centre) / spread
    layer = SmoothLayer(genome, genome.decoder(x[sample], y[sample]), best, x[sample], y[sample])
    smooth_share, boxes = np.ones(y.shape[1]), list[Boxes]()
    if trees:  # Each output's mix of these neurons with boxes is judged on the search's own splits.
        trials = []
        for scorer, split in zip(scorers, splits, strict=True):
            fitting, validation = (at_most(part, MIX_ROWS, genome.rng) for part in split)
            trial = SmoothLayer(genome, scorer.decoder, best, x[fitting], y[fitting])
            fitted, new = trial.samples(x[fitting], y[fitting]), trial.samples(x[validation], y[validation])
            trials.append(list(zip(fitted, new, strict=True)))
        mixes = [choose_mix(own, genome.norm, genome.rng) for own in zip(*trials, strict=True)]
        smooth_share = np.array([mix.smooth for mix in mixes])
        for own, mix, unit in zip(layer.samples(x[sample], y[sample]), mixes, spread, strict=True):
            boxes += grow_boxes(own, mix, trees, unit, genome.rng)
    weights = (layer.weights[:, :-1] @ layer.decoder.axes.T).astype(genome.precision)
    bias = layer.weights[:, -1].astype(genome.precision)
    readout = layer.readout * smooth_share * spread
    intercept = layer.intercept * smooth_share * spread + centre
    arrays = *layer.decoder.scaling, weights, bias, readout, intercept
    smooth = SmoothNeurons(*(np.ascontiguousarray(array[None]) for array in arrays))
    return Networks(smooth, Boxes.join(boxes, 1, len(spread)), genome.activation), curve
