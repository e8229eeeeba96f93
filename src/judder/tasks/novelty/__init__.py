"""Change from a baseline that is learned from healthy data alone."""
