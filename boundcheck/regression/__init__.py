"""Claim files as tests: their examples and a seeded search, compared with a recorded baseline."""
