"""How the chain moves in a landscape, beyond what a claim can name.

For separable losses, the pullback attractor and the diffusion approximation. For any others, simulated basins,
Lyapunov spectra and synchronization.
"""
