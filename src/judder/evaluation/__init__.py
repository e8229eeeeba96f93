"""Honest scores: cross-validation by asset, and scoring a trained model."""

from judder.evaluation.api import compare, evaluate
from judder.evaluation.metrics import Scores
from judder.evaluation.result import Evaluation

__all__ = ["Evaluation", "Scores", "compare", "evaluate"]
