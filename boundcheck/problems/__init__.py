"""What SGD is run on: a family of losses, a step size, a batch size and a start, and their constants."""
