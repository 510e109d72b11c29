"""Łojasiewicz exponents of a formula at a point."""
