"""The largest tables that the engine accepts."""

CLASSIC_ROWS = 50_000
"""For VC-DomLEM. Its kernels count in 16 bits, so this must stay under 65,535."""

CLASSIC_CATEGORIES = 1_000
"""In one nominal attribute, for VC-DomLEM, which tries each of them for every condition."""

CONFLICT_ROWS = 50_000
"""For listing conflicts, which holds a bit for each pair of cases that may conflict."""

PAIRWISE_ROWS = 500_000
"""For approximations, quality and reducts. A code must fit 20 bits of a tile's keys."""

CLASSES = 50
"""For the estimator."""


def check_rows(rows: int, limit: int, job: str, remedy: str) -> None:
    """Refuse a table of more than `limit` rows, naming the job and what to do instead."""
    if rows > limit:
        raise ValueError(f"The table has {rows:,} rows, and {job} takes at most {limit:,}; {remedy}.")
