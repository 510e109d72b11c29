"""What can be said of a problem without any claim: its constants, its landscape and its held-out error."""
