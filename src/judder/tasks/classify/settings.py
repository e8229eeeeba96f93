"""What `train` and `evaluate` take for a classifier."""

from dataclasses import dataclass

from judder.settings import setting
from judder.settings.learning import WithNetworks, WithStages


@dataclass(frozen=True)
class ClassifySettings(WithStages, WithNetworks):
    asked_by, predicts, cards = "classifiers", "label", ("windows", "orders")
    for_trained = (*WithStages.for_trained, "stages", "wear_rule", "snr_db")

    pretrained: bool = setting(
        bool, "", "Start baseline networks from their ImageNet weights, which it downloads.", False
    )
    snr_db: float | None = setting(
        float,
        "DB",
        "Add white noise to every recording, at this signal-to-noise ratio.",
        range=(-100, 200),
        flags=["--snr-db", "--snr"],
        scoring=True,
    )


SETTINGS = ClassifySettings
