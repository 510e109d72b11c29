"""Simulated basins, Lyapunov spectra and synchronization, for losses that need not be separable."""
