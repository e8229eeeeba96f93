"""What `train` and `evaluate` take for a healthy baseline."""

from dataclasses import dataclass

from judder.settings import setting
from judder.settings.learning import WithInputs


@dataclass(frozen=True)
class NoveltySettings(WithInputs):
    asked_by, presets, cards = "--model novelty", ("novelty",), ("novelty",)

    false_alarm: float = setting(
        float, "SHARE", "Of healthy recordings, that novelty may flag.", 0.01, range=(1e-6, 0.25)
    )


SETTINGS = NoveltySettings
