"""Step sizes and batch sizes that reach a target error."""
