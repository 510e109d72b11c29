"""Simulated chains."""
