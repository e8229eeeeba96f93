"""Bearing kinematics, vibration severity, and physical simulators of bearings and of milling."""

from judder.physics.bearings import Bearing, BearingRig, Orders
from judder.physics.catalogue import CATALOGUE, find_bearing
from judder.physics.machine import Machine
from judder.physics.milling import Cutter
from judder.physics.random_machines import RandomMachine

__all__ = [
    "CATALOGUE",
    "Bearing",
    "BearingRig",
    "Cutter",
    "Machine",
    "Orders",
    "RandomMachine",
    "find_bearing",
]
