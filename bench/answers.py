"""Whether two engines gave the same answer."""

import contextlib
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from results import Rows

# Two sketches of 2^14 registers differ by about 1.15% (one standard error).
APPROXIMATE_ERROR = 0.05
# Sums of floats depend on their order.
FLOAT_ERROR = 1e-9


def as_time(value: Any) -> Any:
    """Engines spell dates and times in several ways. Anything else is returned as it is."""
    if isinstance(value, date) or (isinstance(value, str) and value[4:5] == "-"):
        with contextlib.suppress(ValueError):
            time = datetime.fromisoformat(str(value))
            return time if time.tzinfo else time.replace(tzinfo=UTC)
    return value


def same_value(ours: Any, theirs: Any, approximate: bool) -> bool:
    if not all(isinstance(value, int | float | Decimal) for value in (ours, theirs)):
        return bool(as_time(ours) == as_time(theirs))
    if approximate:
        return math.isclose(ours, theirs, rel_tol=APPROXIMATE_ERROR, abs_tol=1)
    if isinstance(ours, float) or isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=FLOAT_ERROR)
    return bool(ours == theirs)


def difference(ours: Rows, theirs: Rows, approximate: bool) -> str | None:
    """The first way in which two ordered results differ, if there is one."""
    if len(ours) != len(theirs):
        return f"{len(ours)} rows against {len(theirs)}"
    for our_row, their_row in zip(ours, theirs, strict=True):
        pairs = zip(our_row, their_row, strict=False)
        if len(our_row) != len(their_row) or not all(same_value(*p, approximate) for p in pairs):
            return f"{our_row} against {their_row}"
    return None
