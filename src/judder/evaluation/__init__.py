"""Honest scores: cross-validation by asset, and scoring a trained model."""

from judder.evaluation.api import compare, evaluate

__all__ = ["compare", "evaluate"]
