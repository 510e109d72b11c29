"""The search for a counterexample: generate, screen in floats, climb, shrink, and confirm with `verify`."""
