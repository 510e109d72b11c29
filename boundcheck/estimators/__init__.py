"""Values for the names in a claim: constants, and measured quantities with their limits."""
