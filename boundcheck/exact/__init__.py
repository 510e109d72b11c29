"""Laws of the chain computed without sampling: by moment equations, by listing paths, and on a grid."""
