"""Number fields Q(z), for arcs whose coefficients are algebraic. A number is a polynomial in z."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from flint import ctx, fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx, fmpq_poly

from boundcheck.arithmetic.linalg import complex_roots
from boundcheck.exponents.coefficients import TooLarge

SPACE = fmpq_mpoly_ctx.get(("s", "t", "z"))  # in this order, so that dividing by a monic polynomial in s lowers s
S, T, Z = SPACE.gens()
_HIGHEST_DEGREE = 48
_BITS = 480


class Extension(NamedTuple):
    """A field with a further root in it. Each entry is a polynomial in the new z."""

    minimal: fmpq_mpoly
    old_z: fmpq_mpoly
    root: fmpq_mpoly


def real_extensions(minimal: fmpq_mpoly, polynomial: fmpq_mpoly) -> Iterator[Extension]:
    """The fields that a root of a polynomial in s gives, as far as they can lie within the real numbers.

    Roots that are conjugate come once, since no order of vanishing tells them apart.
    """
    n, degree = int(minimal.degrees()[2]), int(polynomial.degrees()[0])
    if n * degree > _HIGHEST_DEGREE:
        raise TooLarge("the arcs need algebraic numbers of too high a degree")
    if degree < 1:
        return
    _, inverse, _ = _univariate(divmod(polynomial, S**degree)[0]).xgcd(_univariate(minimal))
    monic = polynomial * _in_z(inverse) % minimal
    shift = 0  # all but finitely many of the s + shift·z generate everything
    while not (found := _by_powers(S + shift * Z, [monic, minimal], Z % minimal)):
        shift += 1
    relation, old_z = found
    for factor, _ in relation.factor()[1]:
        if any(root.imag.is_zero() for root in complex_roots(factor)):
            new, z = _in_z(factor), _in_z(old_z % factor)
            root = (Z - shift * z) % new
            # A root that the field has already is written in the old z, or the coefficients would grow at every step.
            back = _by_powers(z, [S, new], root) if factor.degree() == n else None
            yield Extension(minimal, Z, _in_z(back[1])) if back else Extension(new, z, root)


def _by_powers(
    generator: fmpq_mpoly, moduli: list[fmpq_mpoly], element: fmpq_mpoly
) -> tuple[fmpq_poly, fmpq_poly] | None:
    """The generator's minimal polynomial, and the element as a polynomial in it. None if it does not generate."""
    in_s, in_z = moduli
    basis = list(product(range(int(in_s.degrees()[0])), [0], range(int(in_z.degrees()[2]))))
    powers = [SPACE.constant(1)]
    for _ in basis:
        powers.append(powers[-1] * generator % in_s % in_z)
    matrix, sides = (
        fmpq_mat([[column[monomial] for column in columns] for monomial in basis])
        for columns in (powers[:-1], [powers[-1], element])
    )
    if matrix.det() == 0:
        return None
    last, wanted = map(fmpq_poly, matrix.solve(sides).transpose().tolist())
    return fmpq_poly([0, 1]) ** len(basis) - last, wanted


def real_value(minimal: fmpq_mpoly) -> fmpq:
    """A rational very near the greatest real z."""
    with ctx.workprec(_BITS):
        reals = (root.real.mid() for root in complex_roots(_univariate(minimal)) if root.imag.is_zero())
        mantissa, exponent = max(reals).man_exp()
    return mantissa * fmpq(2) ** int(exponent)


def _univariate(number: fmpq_mpoly) -> fmpq_poly:
    return fmpq_poly([number[0, 0, power] for power in range(int(number.degrees()[2]) + 1)])


def _in_z(polynomial: fmpq_poly) -> fmpq_mpoly:
    return SPACE.from_dict({(0, 0, power): c for power, c in enumerate(polynomial.coeffs())})
