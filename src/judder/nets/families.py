"""The built-in diagnoser's network, which reads the harmonic families of envelope spectra."""

import torch
from torch import Tensor, nn


class FamilyNet(nn.Module):
    """One small network reads every family alike, and a head weighs them.

    Attention between the families was tried, and gained nothing for twice the weights.
    """

    def __init__(self, classes: int, *, families: int, features: int, width: int = 48) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(families, features))  # the mean input
        self.embed = nn.Linear(features, 2 * width)
        self.kinds = nn.Parameter(0.3 * torch.randn(families, 2 * width))
        self.read = nn.Sequential(nn.GELU(), nn.Dropout(0.1), nn.Linear(2 * width, width))
        self.head = nn.Sequential(
            nn.GELU(),
            nn.Flatten(),
            nn.Linear(families * width, 2 * width),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(2 * width, classes),
        )

    def forward(self, families: Tensor) -> Tensor:
        logits: Tensor = self.head(self.read(self.embed(families - self.centre) + self.kinds))
        return logits
