"""A largest antichain of a partial order, from a maximum bipartite matching (Dilworth, König).

The order is a list of integers: bit y of `above[x]` says that y is above x. At one bit for a pair it holds
the hundreds of millions of conflicts of a long noisy table, which a graph library's edges could not.
"""

from drsa_expert.core.bits import elements


def largest_antichain(above: list[int]) -> int:
    """The elements as bits. If the relation is not transitive, they are unrelated but maybe not the most."""
    everyone = (1 << len(above)) - 1
    partner: dict[int, int] = {}  # upper element -> the lower one matched to it
    # The most constrained first, so that few matches have to be undone.
    single = sorted(range(len(above)), key=lambda x: above[x].bit_count())
    free = everyone
    while True:
        unseen, unmatched = everyone, []
        for x in single:
            taken, unseen = _augment(x, above, partner, free, unseen)
            free ^= taken
            if not taken:
                unmatched.append(x)
        if len(unmatched) == len(single):
            break
        single = unmatched
    # The last round saw all that alternating paths reach from the unmatched elements.
    reached = [*single, *(partner[y] for y in elements(everyone ^ unseen))]
    return sum(1 << x for x in reached) & unseen


def _augment(
    start: int, above: list[int], partner: dict[int, int], free: int, unseen: int
) -> tuple[int, int]:
    """Match `start` along an alternating path. Returns the bit of the element taken (or 0), and `unseen`."""
    lowers, uppers = [start], []
    while lowers:
        if ends := above[lowers[-1]] & free:
            uppers.append(ends.bit_length() - 1)
            partner.update(zip(uppers, lowers, strict=True))
            return 1 << uppers[-1], unseen
        if steps := above[lowers[-1]] & unseen:
            uppers.append(steps.bit_length() - 1)
            unseen ^= 1 << uppers[-1]
            lowers.append(partner[uppers[-1]])
        else:
            lowers.pop()
            del uppers[-1:]
    return 0, unseen
