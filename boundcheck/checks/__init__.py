"""The verbs: verify a claim on a problem, evaluate its bound, and describe a problem."""
