"""A cutting tool's flank wear, in micrometres."""
