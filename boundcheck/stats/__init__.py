"""Statistics of samples. Nothing here knows of SGD."""
