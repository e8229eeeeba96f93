"""What a model keeps of each asset on a stream, such as a tool's earlier cuts."""

from judder.model import Model, State

MAX_ASSETS = 100  # more than a machine's tool magazine holds


class AssetStates:
    """One model's state means nothing to another, so each is kept under its model's identity."""

    def __init__(self, model: Model, saved: dict[str, State]) -> None:
        self._prefix, card = f"{model.identity} ", model.card
        # The release that wrote model format 1 knew a model only by its preset and its day.
        old = f"{card.preset} {card.provenance.created} " if card.format == 1 else self._prefix
        self.saved = {
            key.replace(old, self._prefix, key.startswith(old)): state
            for key, state in saved.items()
        }

    def get(self, asset: str) -> State:
        return self.saved.get(self._prefix + asset, {})

    def keep(self, asset: str, state: State) -> State:
        """As the latest. The asset that has waited longest makes way."""
        self.saved.pop(self._prefix + asset, None)
        self.saved[self._prefix + asset] = state
        if len(self.saved) > MAX_ASSETS:
            del self.saved[next(iter(self.saved))]
        return state
