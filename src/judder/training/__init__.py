"""`judder.train`, and what the tasks' learners share. PyTorch is imported only for a network."""

from judder.training.api import train

__all__ = ["train"]
