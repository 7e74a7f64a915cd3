"""The paper's genetic search, on chromosomes whose genes lie in [−1, 1], and what those genes mean.

A *genome* gives that meaning: the default's scales and ridge, or the paper's hidden weights. It belongs to one
learner, and holds that learner's random numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from predictor.training.bagging import Bagging, Split, at_most, ranks
from predictor.training.elm import Scaling, relevance

MAX_SAMPLE = 20_000  # rows behind one learner's output weights
MAX_PILOT = 2000


@dataclass(frozen=True)
class GeneticSearch:
    """The search's settings. `crossover` is a chance per pair of parents, and `mutation` per gene."""

    population: int
    generations: int
    crossover: float
    mutation: float

    def run(
        self,
        first: np.ndarray,
        errors_of: Callable[[np.ndarray], np.ndarray],
        fitness_of: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
        tick: Callable[[], None],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Evolve the chromosomes `first`. Gives the best one, and the least error so far at each generation."""
        chromosomes, best, least = first, first[0], np.inf
        curve = np.empty(self.generations)
        for generation in range(self.generations):
            errors = errors_of(chromosomes)
            if errors.min() < least:
                best, least = chromosomes[errors.argmin()].copy(), errors.min()
            else:  # the best so far always gets to breed
                worst = errors.argmax()
                chromosomes[worst], errors[worst] = best, least
            curve[generation] = least
            tick()
            fitness = fitness_of(errors)
            parents = rng.choice(len(errors), len(errors), p=fitness / fitness.sum())  # by roulette
            chromosomes = chromosomes[parents]
            cross(chromosomes, self.crossover, rng)
            mutate(chromosomes, self.mutation, generation / self.generations, rng)
        return best, curve


def cross(chromosomes: np.ndarray, rate: float, rng: np.random.Generator) -> None:
    """Replace neighbours Z₁, Z₂ by φ·Z₁ + (1−φ)·Z₂ and (1−φ)·Z₁ + φ·Z₂."""
    pairs = len(chromosomes) // 2
    one, other = chromosomes[: 2 * pairs : 2], chromosomes[1::2]
    share = rng.random(pairs, dtype=np.float32)
    share[rng.random(pairs) >= rate] = 0  # these pairs pass on unchanged
    step = share[:, None] * (other - one)
    one += step
    other -= step


def mutate(chromosomes: np.ndarray, rate: float, age: float, rng: np.random.Generator) -> None:
    """Non-uniform mutation: a gene moves towards a bound, by less as `age` goes from 0 to 1."""
    count = rng.binomial(chromosomes.size, rate)
    genes = rng.choice(chromosomes.size, count, replace=False, shuffle=False)
    bound = rng.choice([-1.0, 1.0], count)
    share_of_the_way = 1 - rng.random(count) ** ((1 - age) ** 2)
    chromosomes.flat[genes] += (bound - chromosomes.flat[genes]) * share_of_the_way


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
    general_genes = 5  # ridge, gain, trust, focus and PCA, as docs/methods/predictor.md describes them
    search_rows = 600, 300  # the most of a split that a chromosome is fitted to, and scored on

    def __init__(self, columns: int, neurons: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.directions, self.tails = rng.standard_normal((2, neurons, columns), dtype=np.float32)
        self.bias = rng.standard_normal((neurons, 1), dtype=np.float32)

    def plan(self, rows: np.ndarray, bagging: Bagging) -> tuple[list[Split], np.ndarray]:
        """Three splits that score chromosomes, and the rows that the winner is fitted to: all of them."""
        return bagging.validation(rows, 3, self.rng), at_most(rows, MAX_SAMPLE, self.rng)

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
        weight = relevance(scaled, y[pilot], self.rng).astype(np.float32)
        weight[scaling.gain == 0] = 0
        variances, axes = (part.astype(np.float32) for part in principal_axes(scaled))

        def decode(chromosomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            general, own = np.split(chromosomes[:, None], [self.general_genes], axis=2)
            ridge, gain, trust, focus, pca = np.split(general, self.general_genes, axis=2)
            scales = np.exp(1.5 * own) * weight ** (1 + 0.7 * trust)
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
    search_rows = 2000, 2000  # with many more, this ridge no longer keeps a float32 matrix sound

    def __init__(self, columns: int, neurons: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.shape = neurons, min(columns, self.components) + 1

    def plan(self, rows: np.ndarray, bagging: Bagging) -> tuple[list[Split], np.ndarray]:
        """A quarter of the rows validate, and a bootstrap sample of the others fits."""
        fitting, validation = bagging.validation(rows, 4, self.rng)[0]
        sample = self.rng.choice(fitting, min(len(fitting), MAX_SAMPLE))
        return [(sample, validation)], sample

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
