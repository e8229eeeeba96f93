"""What `train` and `evaluate` take for wear."""

from dataclasses import dataclass

from judder.errors import UsageError
from judder.settings import setting
from judder.settings.learning import WithInputs, WithNetworks, WithStages


@dataclass(frozen=True)
class WearSettings(WithInputs, WithStages, WithNetworks):
    asked_by, predicts, cards = "--target wear_um", "wear_um", ("wear",)
    presets = ("committee", "ridge", "no-sensor")

    # As a ``column``, it is also an option of `predict`.
    wear_limit_um: float | None = setting(
        float,
        "UM",
        "Count the cuts left to this wear; by default, to the last stage.",
        flags=["--wear-limit"],
        column=True,
    )

    def __post_init__(self) -> None:
        from judder.data.stages import LEAST_WEAR_UM, TOO_LITTLE

        super().__post_init__()
        if (limit := self.wear_limit_um) is not None and not 0 < limit < 1e6:
            raise UsageError(f"The wear limit must be a positive number of µm, not {limit:g}.")
        if limit and limit < LEAST_WEAR_UM:
            raise UsageError(f"The wear limit, {limit:g}, is {TOO_LITTLE}")


SETTINGS = WearSettings
