"""From SymPy gradients to the operations that `families/formula.py` runs."""
