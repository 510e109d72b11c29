"""What an algorithm is: a rule for one step, and a way to draw batches."""
