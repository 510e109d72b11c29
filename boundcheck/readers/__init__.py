"""Files into plain values: settings as dictionaries, data as arrays. They know nothing of SGD."""
