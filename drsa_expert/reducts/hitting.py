"""Minimal hitting sets, by the MMCS search of Murakami and Uno. Sets are integers, a bit per element."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import and_

from drsa_expert.core.bits import elements, transpose

_Node = tuple[int, list[int], int, int]
"""The chosen elements, the sets that each of them alone hits, the sets not hit, and the candidates."""


def minimal_sets(family: Iterable[int]) -> list[int]:
    """The sets that hold no other, smallest first. Whatever hits these hits the whole family."""
    sets = sorted(sorted(set(family)), key=int.bit_count)
    holders = transpose(sets)
    kept, left = [], (1 << len(sets)) - 1
    while left:
        kept.append(sets[next(elements(left))])
        left ^= reduce(and_, (holders[element] for element in elements(kept[-1])), left)
    return kept


def hitting_sets(
    family: list[int], wanted: int, steps: int, spend: Callable[[int], None]
) -> tuple[list[int], bool]:
    """The `wanted` smallest minimal hitting sets met in so many steps, and whether there are no others.

    The family comes smallest set first. `spend` is told of the steps as they are taken.
    """
    hits = transpose(family)
    found: list[int] = []
    largest, complete = len(hits), True
    stack: list[_Node] = [(0, [], (1 << len(family)) - 1, -1)]
    while stack and steps > 0:
        node = stack.pop()
        chosen, critical, unhit, candidates = node
        if not unhit:
            found.append(chosen)
            if len(found) > 2 * wanted:  # from here on, look only for smaller ones
                found = sorted(found, key=int.bit_count)[:wanted]
                largest, complete = found[-1].bit_count() - 1, False
        elif len(critical) < largest:
            smallest_unhit = family[next(elements(unhit))]
            options = smallest_unhit & candidates
            cost = (1 + options.bit_count()) * (1 + len(critical) * len(family) // 32_768)
            steps -= cost
            spend(cost)
            stack += reversed(_branches(node, options, hits))
    return sorted(found, key=int.bit_count)[:wanted], complete and not stack and len(found) <= wanted


def _branches(node: _Node, options: int, hits: list[int]) -> list[_Node]:
    """The node with each of the options added, the one that hits most first."""
    chosen, critical, unhit, candidates = node
    branches = []
    for element in sorted(elements(options), key=lambda element: -(hits[element] & unhit).bit_count()):
        candidates &= ~(1 << element)
        misses = ~hits[element]
        still = [sets & misses for sets in critical]
        if all(still):  # else an element already chosen would become needless
            branches.append(
                (chosen | (1 << element), [*still, hits[element] & unhit], unhit & misses, candidates)
            )
    return branches
