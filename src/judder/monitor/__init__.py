"""Watching one machine: blocks of signal in, and answers, states and alarms out."""

from judder.monitor.alarms import STATES
from judder.monitor.blocks import Block
from judder.monitor.monitor import Event, Monitor
from judder.settings.serving import Policy

__all__ = ["STATES", "Block", "Event", "Monitor", "Policy"]
