"""One step of a linear rule on affine gradients, as a matrix on the chains' state."""

from functools import cache
from itertools import product

import numpy as np
import sympy

from boundcheck.algorithms.linear import ONE, ZERO, linear_form
from boundcheck.algorithms.rule import Rule


class StepLayout:
    """Where each number stands in the matrix M of a step z' = M·z + (noise), for z = (blocks…, 1).

    A block has d rows. It is "offset" (x = w − w_star), "spread" (v − w) or "total" (the sum of x over the steps
    before). After those that were asked for comes the rest of the rule's state, for each of the first two.

    Let the batch's gradient be H·x + G. Let `batch` list the entries of H, those of G, and a 0, and let `c` list the
    values of `formulas` at this step. Then

        M = c[carried] + c[gain]·batch[place], entry by entry,

    and row r gets the noise c[noise[r]]·ξ[r mod d]. Two chains share G and ξ, so their spread gets neither.
    """

    def __init__(self, rule: Rule, blocks: tuple[str, ...], d: int) -> None:
        linear, self._d = linear_form(rule), d
        chains = {
            block: [block, *(f"{block} {name}" for name in rule.state[1:])] for block in blocks if block != "total"
        }
        self.blocks = (*blocks, *(name for names in chains.values() for name in names[1:]))
        self.size = d * len(self.blocks) + 1
        self.formulas: list[sympy.Basic] = [ZERO]
        self.carried, self.gain = np.zeros((2, self.size, self.size), dtype=int)
        self.place, self.noise = np.full((self.size, self.size), -1), np.zeros(self.size, dtype=int)

        diagonal = np.eye(d, dtype=int)
        for names in chains.values():
            for (a, later), (b, earlier) in product(enumerate(names), repeat=2):
                square = self.rows(later), self.rows(earlier)
                self.carried[square] = self._number(linear.A[a][b]) * diagonal
                self.gain[square] = self._number(linear.gain(a, b))
                self.place[square] = np.arange(d * d).reshape(d, d)
        for a, rows in enumerate(map(self.rows, chains.get("offset", ()))):
            self.gain[rows, -1], self.place[rows, -1] = self._number(linear.gain(a, 0)), d * d + np.arange(d)
            self.noise[rows] = self._number(linear.D[a])
        if "total" in blocks:
            for summand in ("total", "offset"):
                self.carried[self.rows("total"), self.rows(summand)] = self._number(ONE) * diagonal
        self.carried[-1, -1] = self._number(ONE)

    def _number(self, formula: sympy.Basic) -> int:
        if formula not in self.formulas:
            self.formulas.append(formula)
        return self.formulas.index(formula)

    def rows(self, block: str) -> slice:
        start = self.blocks.index(block) * self._d
        return slice(start, start + self._d)


layout_of = cache(StepLayout)
