"""A simulated plant for `judder demo --serve`: one bearing wears out while you watch."""

import itertools
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from judder.monitor import Block
from judder.physics import BearingRig
from judder.recording import Samples
from judder.service.engine import Engine
from judder.service.inputs import ThreadFeed
from judder.service.wire import RefusedError

NOTICE = "These machines are simulated. The compressor's bearing starts to fail within a minute."
FAILING = "Compressor"

_RATE, _BLOCK_S, _TAKE_S = 12_000, 0.5, 6
_HEALTHY_S, _WORSENING_S = 12, 90


@dataclass(frozen=True)
class _Simulated:
    name: str
    rpm: float
    seed: int
    condition: str = "healthy"


_PLANT = (
    _Simulated("Feed pump", 1780, 1),
    _Simulated("Cooling fan", 1470, 2),
    _Simulated(FAILING, 1750, 3, "outer"),
    _Simulated("Mixer", 2950, 4),
    _Simulated("Standby pump", 0, 5),
)


class Simulation(ThreadFeed):
    """Feeds an engine ``speed`` seconds of every machine's signal each second."""

    def __init__(self, engine: Engine, speed: float = 1) -> None:
        self._engine, self._speed = engine, speed

    def _run(self) -> None:
        length, due = round(_BLOCK_S * _RATE), time.monotonic()
        for take in itertools.count():
            signals = [_signal(machine, take) for machine in _PLANT]
            for start in range(0, _TAKE_S * _RATE, length):
                for machine, samples in zip(_PLANT, signals, strict=True):
                    settings = {"sample_rate": _RATE, "rpm": machine.rpm, "bearing": "6205"}
                    settings |= {"channels": "vibration", "units": "g"}
                    block = Block(samples[start : start + length], settings=settings)
                    with suppress(RefusedError):
                        self._engine.push(machine.name, block, 4 * length).result()
                due += _BLOCK_S / self._speed
                if self._stop.wait(due - time.monotonic()):
                    return


def _signal(machine: _Simulated, take: int) -> Samples:
    if not machine.rpm:
        return np.random.default_rng(take).normal(0, 5e-4, _TAKE_S * _RATE).astype(np.float32)
    rig = BearingRig(machine.condition, seed=machine.seed)
    rig.severity = 3 * min(max(take * _TAKE_S - _HEALTHY_S, 0) / _WORSENING_S, 1)
    recording = rig.record(rpm=machine.rpm, duration_s=_TAKE_S, sample_rate=_RATE, seed=take)
    samples: Samples = recording.samples[0]
    return samples
