"""Going beyond a claim's first points: to every step, every value of its parameters and every second start."""
