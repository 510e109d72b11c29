"""One file for each family of losses: how its data is laid out, and its SGD step on a tile of chains.

Each defines `FAMILY`, a `KernelFamily`, and `dispatch.py` finds it by itself.
"""
