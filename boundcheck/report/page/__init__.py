"""One self-contained HTML page, and its parts for Jupyter."""
