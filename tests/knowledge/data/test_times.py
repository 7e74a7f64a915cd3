import numpy as np
import pytest

from knowledge import InputError
from knowledge.data.times import as_times


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", "10,5"],
        ["2026-01-31 23:00", "2026-02-01T00:30:00", "2026-02-02"],
        ["2026-03-29T01:30:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-29T02:00:00Z"],
        ["31.01.2026 23:00", "01.02.2026 00:30", "02.02.2026 08:00"],
        ["31/12/25 23:00", "01/01/26 00:10", "13/01/26 08:00"],
        ["02/01/2026", "13/01/2026", "01/02/2026"],
        ["1/2/2026 11:00 AM", "1/13/2026 1:00 PM", "2/1/2026 9:00 AM"],
    ],
)
def test_times_rise_as_they_are_meant(cells):
    assert (np.diff(as_times(np.array(cells, dtype=object), "when")) > 0).all()


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        (["01/02/2026", "02/01/2026"], "day or the month"),
        (["26-01-02", "26-01-03"], "year first"),
        (["2026-01-02", "soon"], "`soon`"),
    ],
)
def test_an_unclear_time_is_refused(cells, says):
    with pytest.raises(InputError, match=says):
        as_times(np.array(cells, dtype=object), "when")
