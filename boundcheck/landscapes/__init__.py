"""The mathematics of plain SGD on separable losses: absorbing sets, the transfer operator and the diffusion."""
