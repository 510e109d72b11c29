"""A claim's bound as a calculator, forwards and backwards."""
