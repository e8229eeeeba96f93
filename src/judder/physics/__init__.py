"""Bearing kinematics, and physical simulators of bearings and of milling."""

from judder.physics.bearings import Bearing, BearingRig
from judder.physics.milling import Cutter

__all__ = ["Bearing", "BearingRig", "Cutter"]
