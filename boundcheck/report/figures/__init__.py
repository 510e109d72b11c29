"""Pictures. Each module draws one subject on a Matplotlib figure, with no window and no global state."""
