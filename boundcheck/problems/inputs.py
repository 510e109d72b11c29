"""The types of what a user may pass. `values.py` checks them."""

from decimal import Decimal
from fractions import Fraction

NumberLike = int | float | str | Fraction | Decimal  # a number, or a formula for one such as "1/4"
