"""Infinite values, which JSON cannot hold."""

import math


def with_infinity_named(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """For `dataclasses.asdict`. An infinite `value` becomes null, and a further key, `infinite`, is "inf" or "-inf"."""
    table = dict(pairs)
    if isinstance(value := table.get("value"), float) and math.isinf(value):
        return table | {"value": None, "infinite": str(value)}
    return table
