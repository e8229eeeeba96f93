"""Classes of a user's own, told from windows of signal."""
