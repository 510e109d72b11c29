"""Numbers with guaranteed limits: one at a time, in arrays, and as vectors and polynomials."""
