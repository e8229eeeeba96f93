"""Deciding what to train: the front end, network and recipe for a corpus. It needs no PyTorch."""

from dataclasses import dataclass, field, replace

from judder.data.corpus import Corpus, Item
from judder.data.stages import Stages
from judder.data.store import Stored
from judder.model import Model
from judder.tasks.classify.card import Architecture, window_card
from judder.tasks.classify.presets import BASELINES, Preset, Recipe
from judder.tasks.classify.settings import ClassifySettings
from judder.training.intake import choose_intake
from judder.transforms import Frontend


@dataclass(frozen=True)
class Plan:
    preset: str
    network: Architecture | None
    recipe: Recipe
    frontend: Frontend  # its levels are fitted later, on training data alone
    fitted_levels: bool
    corpus: Corpus
    healthy: tuple[str, ...]
    parent: Model | None
    pretrained: bool
    stages: Stages | None = None  # the wear limits that gave the labels, if any did
    new_head: bool = False  # even if the parent has the same classes
    signals: dict[Stored, Stored] = field(default_factory=dict)  # what `conditioned` has made

    def conditioned(self, item: Item) -> Stored:
        """A recording's samples through `Frontend.condition`, which runs once for each."""
        if item.stored not in self.signals:
            blocks = self.frontend.condition(item.signal)
            self.signals[item.stored] = self.corpus.store.add(blocks, item.stored.channels)
        return self.signals[item.stored]


def make_plan(
    corpus: Corpus,
    name: str,
    preset: Preset,
    settings: ClassifySettings,
    parent: Model | None = None,
) -> Plan:
    """Settle the front end and recipe. Recordings that they cannot take leave the corpus."""
    card, recipe = parent and window_card(parent), preset.recipe
    if epochs := settings.epochs:
        recipe = replace(recipe, epochs=epochs, final_epochs=min(recipe.final_epochs, epochs))
    window, first = settings.window or preset.window, card.frontend if card else None
    if first and not settings.window and preset.window:
        window = first.window
    intake = choose_intake(corpus, window, filtered=not preset.window, parent=first)
    inherits = first and (first.sample_rate, first.window) == (intake.sample_rate, intake.window)
    frontend = preset.frontend(intake)
    if first and inherits:
        frontend = first.model_copy(update=dict(intake) | {"levels": None})
    network, healthy = card.network if card else preset.network, settings.healthy or ()
    pretrained = card.pretrained if card else settings.pretrained and name in BASELINES
    return Plan(
        name, network, recipe, frontend, not preset.pictures, corpus, healthy, parent, pretrained
    )
