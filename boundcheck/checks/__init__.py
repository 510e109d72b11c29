"""Verdicts: whether a claim's hypotheses are met on a problem, and whether its comparison is then true."""
