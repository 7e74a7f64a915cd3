"""What a chromosome means: the default's scales and ridge, or the paper's hidden weights.

A genome belongs to one learner, and holds that learner's random numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from predictor.training import elm
from predictor.training.scaling import Scaling
from predictor.training.splits import HoldingOut, Split, at_most, ranks

MAX_SAMPLE = 20_000  # rows behind one learner's output weights
MAX_PILOT = 2000


@dataclass(frozen=True, eq=False)
class Decoder:
    """What was learned from one set of fitting rows, by which chromosomes become networks."""

    scaling: Scaling
    axes: np.ndarray  # scaled columns × principal components
    # chromosomes → weights (chromosomes × neurons × components and a threshold), and ridges
    decode: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """What the hidden weights multiply: the principal components, and a 1 for the threshold."""
        return np.column_stack([self.scaling.apply(x) @ self.axes, np.ones(len(x))])


def principal_axes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances and axes (as columns) of centred data, largest first."""
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    return np.maximum(variances[::-1], 0), axes[:, ::-1].copy()


class ScaleGenome:
    """Five general genes and a scale per column, which shape one fixed draw of random weights."""

    activation = "ramp"
    precision: type = np.float32  # of the stored layer, which then predicts twice as fast
    # Half-way between least squares and a robust fit, which would write off rare bad parts as outliers.
    robust_steps = 2
    norm = 1.5  # a chromosome's error is this norm of its residuals
    general_genes = 5  # ridge, gain, trust, focus and PCA, as docs/method-predictor.md describes them
    search_rows = 600  # the most that a chromosome is fitted to

    def __init__(self, columns: int, neurons: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.directions, self.tails = rng.standard_normal((2, neurons, columns), dtype=np.float32)
        self.bias = rng.standard_normal((neurons, 1), dtype=np.float32)

    def plan(self, rows: np.ndarray, holding_out: HoldingOut) -> tuple[list[Split], np.ndarray]:
        """Three splits that score chromosomes, and the rows that the winner is fitted to: all of them."""
        return holding_out.validation(rows, 3, self.rng), at_most(rows, MAX_SAMPLE, self.rng)

    def thinned(self, split: Split) -> Split:
        """As much of a split as chromosomes are scored on."""
        fitting, validation = split
        return at_most(fitting, self.search_rows, self.rng), at_most(
            validation, self.search_rows // 2, self.rng
        )

    def first(self, population: int) -> np.ndarray:
        """The first generation: each general gene spread evenly over its range, and the scales near neutral."""
        strata = np.tile((2 * np.arange(population) + 1) / population - 1, (self.general_genes, 1))
        scales = self.rng.uniform(-0.2, 0.2, (population, self.directions.shape[1]))
        return np.hstack([self.rng.permuted(strata, axis=1).T, scales], dtype=np.float32)

    @staticmethod
    def fitness(errors: np.ndarray) -> np.ndarray:
        """By rank, which selects as firmly among close errors as among distant ones."""
        return np.exp(-4 * ranks(errors) / len(errors))

    def decoder(self, x: np.ndarray, y: np.ndarray) -> Decoder:
        """Learn the scaling, each column's relevance and the principal axes from these fitting rows."""
        scaling = Scaling.fit(x)
        pilot = at_most(np.arange(len(x)), MAX_PILOT, self.rng)
        scaled = scaling.apply(x[pilot])
        relevance = elm.relevance(scaled, y[pilot], self.rng).astype(np.float32)
        relevance[scaling.gain == 0] = 0
        variances, axes = (part.astype(np.float32) for part in principal_axes(scaled))

        def decode(chromosomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            genes = chromosomes[:, None]
            ridge, gain, trust, focus, pca = np.split(
                genes[:, :, : self.general_genes], self.general_genes, axis=2
            )
            scales = np.exp(1.5 * genes[:, :, self.general_genes :]) * relevance ** (1 + 0.7 * trust)
            # Heavy tails let one or two columns dominate a neuron, as in a tree's split.
            weights = (self.directions * scales * np.exp(self.tails * (1.5 + 1.5 * focus))) @ axes
            # From nearly whitened components, through no PCA at 0, to mostly the leading ones.
            weights *= (variances + 0.05) ** (0.4 * pca)
            # Each neuron's input gets this standard deviation: 0.4 is nearly linear, 15 a sharp corner.
            swing = 2.5 * 6**gain
            weights *= swing / np.sqrt(weights**2 @ (variances[:, None] + 1e-4) + 1e-30)
            # Six decades, relative to the variance of the whole layer.
            ridges = 10 ** (3 * ridge - 1) * swing**2 * len(self.bias)
            return np.concatenate([weights, self.bias * np.maximum(swing, 1)], axis=2), ridges.ravel()

        return Decoder(scaling, axes, decode)


class WeightGenome:
    """The paper's genes: every weight and threshold of sigmoid neurons on the leading components."""

    activation = "sigmoid"
    precision: type = np.float64  # so small a ridge gives output weights that would magnify rounding
    robust_steps = 0
    norm = 2
    components = 5
    ridge = 1e-3
    search_rows = 2000  # with many more, this ridge no longer keeps a float32 matrix sound

    def __init__(self, columns: int, neurons: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.shape = neurons, min(columns, self.components) + 1

    def plan(self, rows: np.ndarray, holding_out: HoldingOut) -> tuple[list[Split], np.ndarray]:
        """A quarter of the rows validate, and a bootstrap sample of the others fits."""
        fitting, validation = holding_out.validation(rows, 4, self.rng)[0]
        sample = self.rng.choice(fitting, min(len(fitting), MAX_SAMPLE))
        return [(sample, validation)], sample

    def thinned(self, split: Split) -> Split:
        """As much of a split as chromosomes are scored on."""
        fitting, validation = split
        return fitting[: self.search_rows], at_most(validation, self.search_rows, self.rng)

    def first(self, population: int) -> np.ndarray:
        """The first generation: every gene at random."""
        return self.rng.uniform(-1, 1, (population, np.prod(self.shape))).astype(np.float32)

    @staticmethod
    def fitness(errors: np.ndarray) -> np.ndarray:
        """In proportion to exp(−RMSE)."""
        return np.exp(errors.min() - errors)

    def decoder(self, x: np.ndarray, y: np.ndarray) -> Decoder:
        """Learn the scaling and the principal axes from these fitting rows."""
        scaling = Scaling.fit(x, min_max=True)
        _, axes = principal_axes(scaling.apply(x))
        return Decoder(scaling, axes[:, : self.components], self._decode)

    def _decode(self, chromosomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return chromosomes.reshape(-1, *self.shape), np.full(len(chromosomes), self.ridge)


Genome = ScaleGenome | WeightGenome
GENOMES: dict[str, type[Genome]] = {"scales": ScaleGenome, "weights": WeightGenome}
