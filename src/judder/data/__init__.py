"""Data sets: manifests and folders, splits, wear stages, and the public sets."""

from judder.data.dataset import Data, Dataset
from judder.data.entry import Entry

__all__ = ["Data", "Dataset", "Entry"]
