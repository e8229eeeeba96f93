"""Bringing the cards of released formats up to the present one."""

from typing import Any

from judder.labels import sounds_healthy


def upgraded(card: dict[str, Any]) -> dict[str, Any]:
    """``format`` still says what the file was."""
    if card["format"] == 1:
        _rename(card, familiar="distribution", lessons="profiles")
        _rename(card["frontend"], turns="revolutions", least_turns="least_revolutions")
        for baseline in card.get("baselines", ()):
            baseline["held_out_kind"] = baseline["held_out_kind"].replace("stretches", "segments")
        first_stage = card["labels"][:1] if card["task"] == "wear" else []
        card["healthy"] = list(filter(sounds_healthy, card["labels"])) or first_stage
    return card


def _rename(fields: dict[str, Any], **names: str) -> None:
    fields.update({new: fields.pop(old) for old, new in names.items() if old in fields})
