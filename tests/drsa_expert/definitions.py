"""The definitions, written to be read: what the fast engine is tested against."""

from itertools import combinations
from math import isnan
from operator import eq, ge, gt, le, lt

SIGNS = {"gain": [1], "cost": [-1], "unknown": [1, -1], "nominal": [0]}


def criteria(table, way=1):
    """(column, sign) in order; sign 0 compares by equality."""
    return [
        (column, sign * way)
        for column, attribute in enumerate(table.attributes)
        for sign in SIGNS[
            attribute.preference if table.ordered or attribute.preference == "nominal" else "unknown"
        ]
    ]


def satisfies(value, sign, bound):
    return isnan(value) or isnan(bound) or (value * sign >= bound * sign if sign else value == bound)


def dominates(table, y, x, way=1):
    return all(satisfies(table.values[y, c], sign, table.values[x, c]) for c, sign in criteria(table, way))


def allows(relation, rank, other):
    return {">=": other >= rank, "<=": other <= rank, "=": other == rank, "!=": other != rank}[relation]


def members(table, relation, rank):
    return {x for x in range(len(table)) if allows(relation, rank, table.ranks[x])}


def unions(table):
    present = sorted(set(table.ranks.tolist()))
    if table.ordered:
        return [(">=", rank) for rank in reversed(present[1:])] + [("<=", rank) for rank in present[:-1]]
    yes = [("=", rank) for rank in present if len(present) > 1]
    return yes + [("!=", rank) for rank in reversed(present) if len(present) > 2]


def lower(table, positives, way, consistency):
    negatives = set(range(len(table))) - positives
    return {
        x
        for x in positives
        if sum(dominates(table, y, x, way) for y in negatives) / max(len(negatives), 1) <= consistency
    }


def approximation(table, relation, rank, consistency):
    everyone, inside = set(range(len(table))), members(table, relation, rank)
    way = -1 if relation == "<=" else 1
    return lower(table, inside, way, consistency), everyone - lower(
        table, everyone - inside, -way, consistency
    )


def quality(table, consistency=0.0):
    doubtful = set()
    for union in unions(table):
        low, high = approximation(table, *union, consistency)
        doubtful |= high - low
    return (len(table) - len(doubtful)) / len(table)


def covered(table, rule):
    """`rule` maps (column, sign) to a bound."""
    return {
        x
        for x in range(len(table))
        if all(satisfies(table.values[x, c], sign, bound) for (c, sign), bound in rule.items())
    }


def cover_union(table, positives, way, consistency):
    """Steps 1 to 4 of VC-DomLEM: each rule with its ε."""
    negatives = set(range(len(table))) - positives
    goal = lower(table, positives, way, consistency)
    allowed = positives | {y for y in negatives if any(dominates(table, y, x, way) for x in goal)}

    def epsilon(rule):
        return len(covered(table, rule) & negatives) / max(len(negatives), 1)

    def acceptable(rule):
        return covered(table, rule) <= allowed and epsilon(rule) <= consistency

    def merit(rule):
        return len(covered(table, rule) & negatives), -len(covered(table, rule) & positives)

    rules, left = [], set(goal)
    while left:
        rule = {}
        while not acceptable(rule):
            candidates = [
                {**rule, (c, sign): table.values[x, c]}
                for c, sign in criteria(table, way)
                for x in sorted(left & covered(table, rule))
                if (c, sign) not in rule and not isnan(table.values[x, c])
            ]
            rule = min(candidates, key=merit)
        for criterion in criteria(table, way):
            shorter = {other: bound for other, bound in rule.items() if other != criterion}
            if acceptable(shorter):
                rule = shorter
        rules.append(rule)
        left -= covered(table, rule)
    for rule in sorted(rules, key=lambda rule: (len(covered(table, rule) & positives), -epsilon(rule))):
        others = [other for other in rules if other is not rule]
        if goal <= set().union(*(covered(table, other) for other in others)):
            rules = others
    return [(rule, epsilon(rule)) for rule in rules]


def domlem(table, consistency, possible=False):
    """The rules as (set of (name, operator, value), relation, rank)."""
    kept = []
    for relation, rank in unions(table):
        way = -1 if relation == "<=" else 1
        positives = (
            approximation(table, relation, rank, consistency)[1]
            if possible
            else members(table, relation, rank)
        )
        earlier = [(rule, epsilon) for rule, epsilon, other, _ in kept if table.ordered and other == relation]
        for rule, epsilon in cover_union(table, positives, way, 0 if possible else consistency):
            if not any(
                error <= epsilon
                and all(key in rule and satisfies(rule[key], key[1], general[key]) for key in general)
                for general, error in earlier
            ):
                kept.append((rule, epsilon, relation, rank))
    operators = {1: ">=", -1: "<=", 0: "="}
    return [
        (
            {(table.attributes[c].name, operators[sign], bound) for (c, sign), bound in rule.items()},
            relation,
            rank,
        )
        for rule, _, relation, rank in kept
    ]


def fires(table, rule, row, missing_fires=True):
    def holds(condition):
        value = row[table.position[condition.attribute]]
        test = {">=": ge, "<=": le, "=": eq, ">": gt, "<": lt}[condition.operator]
        return missing_fires if isnan(value) else test(value, condition.value)

    return all(map(holds, rule.conditions))


def class_scores(table, rules, row):
    """The score of each candidate class."""
    fired = [
        (rule, {x for x in range(len(table)) if fires(table, rule, table.values[x])})
        for rule in rules
        if fires(table, rule, row)
    ]

    def ratio(shared, one, other):
        return len(shared) ** 2 / (len(one) * len(other)) if shared else 0.0

    scores = {}
    for rank in range(table.n_classes):
        pro = [cases for rule, cases in fired if allows(rule.relation, rule.rank, rank)]
        contra = [
            (cases, members(table, rule.relation, rule.rank))
            for rule, cases in fired
            if not allows(rule.relation, rule.rank, rank)
        ]
        if pro:
            support, of_class = set().union(*pro), members(table, "=", rank)
            scores[rank] = ratio(support & of_class, support, of_class) - ratio(
                set().union(*(cases & union for cases, union in contra)),
                set().union(*(cases for cases, _ in contra)),
                set().union(*(union for _, union in contra)),
            )
    return scores


def reducts(table, pinned=(), quality=quality):
    found, full = [], quality(table)
    for size in range(len(table.attributes) + 1):
        for names in combinations(table.position, size):
            fresh = set(pinned) <= set(names) and not any(set(reduct) <= set(names) for reduct in found)
            if fresh and quality(table.project(names)) == full:
                found.append(names)
    return found


def conflicts(table):
    rows = range(len(table))
    return {(y, x) for y in rows for x in rows if table.ranks[y] < table.ranks[x] and dominates(table, y, x)}
