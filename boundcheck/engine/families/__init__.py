"""One file per problem family: how its data is laid out, and its SGD step on a tile of chains."""
