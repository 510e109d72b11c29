"""The formula language: text to SymPy without running it, and SymPy to values and LaTeX."""
