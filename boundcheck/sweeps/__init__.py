"""Claims over a grid of a problem's settings, with a table that a run can resume from."""
