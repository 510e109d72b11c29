"""The persistent-homology dimension of a cloud, from the edges of its minimum spanning trees."""

from boundcheck.stats.dimension.estimate import DimensionEstimate, fit_dimension, ph_dimension

__all__ = ["DimensionEstimate", "fit_dimension", "ph_dimension"]
