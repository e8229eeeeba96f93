"""An end mill that wears, and the forces, vibration and acoustic emission of its cuts."""

import numpy as np

from judder.physics.resonance import Modes, unit_rms
from judder.recording import Recording

CHANNELS = ("force_x", "force_y", "force_z", "vibration_x", "vibration_y", "vibration_z", "ae_rms")
UNITS = ("N", "N", "N", "g", "g", "g", "V")


class Cutter:
    """One simulated tool. Its seed fixes its runout, wear rate, cutting pressure and resonances.

    Levels follow the PHM2010 rig: forces of a few newtons on a new tool and tens on a worn one,
    and vibration of 0.1 to 0.3 g.
    """

    def __init__(self, *, seed: int, flutes: int = 3, rpm: float = 10_400) -> None:
        rng = np.random.default_rng(seed)
        self.seed, self.flutes, self.rpm = seed, flutes, rpm
        self.runout = rng.uniform(0.05, 0.25) * np.cos(
            2 * np.pi * (np.arange(flutes) / flutes + rng.uniform())
        )
        self.final_wear_um = rng.uniform(170, 220)
        self.pressure = rng.uniform(0.9, 1.1)
        self.engagement = rng.uniform(0.2, 0.25)  # of a revolution, for each tooth
        self.modes = [Modes.random(rng, 2000, 12_000) for _ in range(3)]

    def wear_um(self, life: float) -> float:
        """Flank wear at a share of the tool's life: quick run-in, steady growth, then runaway."""
        shape = 0.15 + 0.2 * (1 - np.exp(-life / 0.06)) + 0.35 * life + 0.3 * life**5
        return float(self.final_wear_um * shape)

    def cut(
        self, wear_um: float, *, duration_s: float = 0.5, sample_rate: float = 50_000, seed: int = 0
    ) -> Recording:
        """One cut, with its entry and exit."""
        rng = np.random.default_rng([self.seed, seed])
        length = round(duration_s * sample_rate)
        share = np.arange(length) / length
        immersion = np.clip(np.minimum(share, 1 - share) / 0.03, 0, 1)
        revolutions = self.rpm / 60 * duration_s * share + rng.uniform()
        worn = wear_um / 100
        hardness = self.pressure * rng.lognormal(0, 0.03)

        force, contact = np.zeros((3, length)), np.zeros(length)
        for tooth, runout in enumerate(self.runout):
            phase = (revolutions + tooth / self.flutes) % 1
            angle = 2 * np.pi * phase
            edge = np.clip(np.minimum(phase, self.engagement - phase) / 0.02, 0, 1) * immersion
            # Shearing grows with the chip's thickness; rubbing grows with the worn flank.
            chip = np.sin(angle) * (1 + runout)
            rubbing = 11 * worn**2.2 * (1 + runout)
            tangential = hardness * edge * (7 * chip + rubbing)
            radial = hardness * edge * (3 * chip + 1.2 * rubbing)
            force[0] += tangential * np.cos(angle) + radial * np.sin(angle)
            force[1] += tangential * np.sin(angle) - radial * np.cos(angle)
            force[2] += 0.4 * radial
            contact += edge

        vibration = []
        for modes, axis in zip(self.modes, force, strict=True):
            struck = unit_rms(modes.respond(axis, sample_rate))
            rubbed = unit_rms(modes.respond(contact * rng.normal(size=length), sample_rate))
            vibration.append((0.04 + 0.04 * worn**2) * (struck + rubbed))
        emission = (0.06 + 0.04 * worn**2) * (0.5 + contact)
        noise = np.array([0.3] * 3 + [0.02] * 3 + [0.01])[:, None] * rng.normal(size=(7, length))
        samples = np.vstack([force, vibration, emission]) + noise
        return Recording(samples, sample_rate, CHANNELS, UNITS, name="simulated cut")
