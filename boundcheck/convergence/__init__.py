"""Whether SGD with decaying steps converges: conditions on the schedule, and Łojasiewicz exponents."""
