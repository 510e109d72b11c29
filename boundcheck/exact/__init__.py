"""Laws of the chain computed without sampling: by moment equations, and by listing paths."""
