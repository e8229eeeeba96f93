"""Trained models: the card, the ``.judder`` file, and prediction without PyTorch."""

from judder.model.card import Card
from judder.model.model import Model, load
from judder.model.prediction import Prediction

__all__ = ["Card", "Model", "Prediction", "load"]
