"""Trained models: the card, the ``.judder`` file, the gate, and prediction without PyTorch."""

from judder.model.card import Card, Reading, State
from judder.model.graph import Graph
from judder.model.model import Model, load

__all__ = ["Card", "Graph", "Model", "Reading", "State", "load"]
