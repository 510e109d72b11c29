"""A list of numbers that may be too long to write out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import BoundcheckError


@dataclass(frozen=True)
class Listing:
    """Every entry, or else a single enclosure that holds each of `count` entries."""

    entries: Sequence[Enclosure]
    count: Enclosure | None = None

    @staticmethod
    def map(function: Callable[..., Enclosure], *arguments: Any) -> Listing:
        """Apply a function entry by entry. Arguments that are not listings are the same for all."""
        listings = [argument for argument in arguments if isinstance(argument, Listing)]
        longest = max(listings, key=lambda listing: len(listing.entries))
        length = len(longest.entries)
        if any(len(listing.entries) not in (1, length) for listing in listings):
            raise BoundcheckError(f"lists must have one length, not {sorted({len(x.entries) for x in listings})}")
        columns = [argument.entries if isinstance(argument, Listing) else [argument] for argument in arguments]
        rows = zip(*(list(column) * (length // len(column)) for column in columns), strict=True)
        return Listing([function(*row) for row in rows], longest.count)

    def min(self) -> Enclosure:
        return reduce(Enclosure.minimum, self.entries)

    def max(self) -> Enclosure:
        return reduce(Enclosure.maximum, self.entries)

    def mean(self) -> Enclosure:
        return reduce(Enclosure.__add__, self.entries) / len(self.entries)

    def sum(self) -> Enclosure:
        return self.mean() * (self.count or len(self.entries))
