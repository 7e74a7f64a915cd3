"""The genetic search of the paper, on chromosomes whose genes lie in [−1, 1]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Search:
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
            chromosomes = chromosomes[roulette(fitness_of(errors), rng)]
            cross(chromosomes, self.crossover, rng)
            mutate(chromosomes, self.mutation, generation / self.generations, rng)
        return best, curve


def roulette(fitness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many parents as there are chromosomes, each drawn in proportion to its fitness."""
    return rng.choice(len(fitness), len(fitness), p=fitness / fitness.sum())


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
