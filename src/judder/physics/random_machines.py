"""Random machines, as unlike each other as machines are, to teach the built-in diagnoser.

`BearingRig` is a clean test stand. A `RandomMachine` has any speed, geometry and sensor, and all
that passes for a bearing fault in a plant: gears, mains, looseness, neighbours and knocks.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from judder.physics.bearings import CONDITIONS, Bearing, Defect, stribeck
from judder.physics.resonance import Floats, Modes
from judder.recording import Recording

Spectrum = NDArray[np.complex128]

_RATES = (5000, 6400, 8000, 10_000, 12_000, 12_800, 20_000, 25_600, 48_000, 64_000, 100_000)
_LENGTHS = [base << shift for shift in range(10, 16) for base in (2, 3)] + [1 << 17]
_TABLE = 1 << 13  # points in one period of a tabulated wave


class RandomMachine:
    """One machine and its background vibration, fixed by the seed, with a bearing to swap.

    Attributes:
        rpm: The true mean speed.
        nominal_rpm: What its owner believes.
        bearing: The true geometry.
        nominal_bearing: What a catalogue says.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = self._rng = np.random.default_rng(seed)
        balls = int(rng.choice([7, 8, 9, int(rng.integers(10, 25))], p=[0.1, 0.33, 0.32, 0.25]))
        ratio = rng.uniform(0.5, 0.66) * np.sin(np.pi / balls) * (1 if balls < 10 else 1.25)
        self.bearing = Bearing(balls, ratio, 1.0)
        self.nominal_bearing = Bearing(balls, ratio * rng.normal(1, 0.008), 1.0)
        self._mains_hz = float(rng.choice([50, 60]))
        self._steady = seed % 4 == 0  # a servo holds the speed, and preload stops the balls' slip
        self._run()
        error = rng.choice([rng.normal(0, 0.002), rng.normal(0, 0.01), rng.uniform(-0.055, 0.055)])
        self.nominal_rpm = self.rpm * (1 + error)
        self._floor = self._colour = self._noise_floor()
        self._background = self._floor * np.fft.rfft(rng.normal(size=len(self._revolutions)))
        self._background += sum(self._disturbances()) + np.fft.rfft(sum(self._tones()))
        # From here on, levels are over all that din, as they are to whoever looks for a fault.
        power = (np.abs(self._background[1:]) ** 2).reshape(64, -1).mean(axis=1) / len(
            self._revolutions
        )
        self._floor = np.interp(self._hz, self._hz[1:].reshape(64, -1).mean(axis=1), power**0.5)
        self._background += sum(self._mimics())

    def record(self, condition: str) -> Recording:
        """The machine with a bearing in this condition, in arbitrary units."""
        rng = self._rng = np.random.default_rng([self.seed, 1 + CONDITIONS.index(condition)])
        spectrum = self._background
        if condition != "healthy":
            # A ball's axis wanders, so its spall often strikes only in bursts.
            bursts = condition == "ball" and self._chance(0.45)
            faintest_db = -9 if bursts else -3 if condition == "ball" else 0
            force = self._strikes(condition, bursts=bursts)
            spectrum = spectrum + self._heard(force, faintest_db, faintest_db + 24)
        samples = np.fft.irfft(spectrum)
        if self._chance(0.05):
            rail = rng.uniform(2.5, 5) * samples.std()
            samples = samples.clip(-rail, rail)
        return Recording(samples, self.sample_rate, name=f"simulated {condition} bearing")

    def _chance(self, probability: float) -> bool:
        return self._rng.uniform() < probability

    def _between(self, low: float, high: float) -> float:
        """Uniform on a logarithmic scale."""
        return float(low * (high / low) ** self._rng.uniform())

    def _run(self) -> None:
        """Choose a speed, a rate and a length that suit each other, and turn the shaft."""
        rng = self._rng
        while True:
            shaft_hz = self._between(1.5, 100) if self._chance(0.4) else self._between(10, 60)
            if self._chance(0.3):  # an induction motor runs just under a fraction of the mains
                shaft_hz = self._mains_hz / rng.choice([1, 2, 2, 3]) * rng.uniform(0.96, 1)
            self.sample_rate, length = float(rng.choice(_RATES)), int(rng.choice(_LENGTHS))
            revolutions = shaft_hz * length / self.sample_rate
            resolved = self.sample_rate > 12 * self.bearing.bpfi * shaft_hz
            if resolved and 11 < revolutions < 400 and self._chance((revolutions / 200) ** 0.5):
                break
        self.rpm = 60 * shaft_hz
        self._time = np.arange(length) / self.sample_rate
        self._hz = np.fft.rfftfreq(length, 1 / self.sample_rate)
        wander = self._between(2e-5, 2e-3) if self._chance(0.85) else self._between(2e-3, 1e-2)
        wander *= not self._steady
        speed = 1 + wander * self._sine(self._time * shaft_hz / revolutions * rng.uniform(0.2, 3))
        self._revolutions = rng.uniform(0, 50) + np.cumsum(speed) * shaft_hz / self.sample_rate

    def _sine(self, cycles: Floats) -> Floats:
        angle = (2 * np.pi * (cycles + self._rng.uniform())).astype(np.float32)
        return np.asarray(np.sin(angle), np.float64)

    def _path(self) -> Spectrum:
        """From some source to the sensor: a few resonances, and the source's own bandwidth."""
        rng, top = self._rng, min(self._hz[-1], 22_000)
        count = rng.integers(1, 5)
        modes = Modes(
            top * np.exp(rng.uniform(np.log(0.06), np.log(0.95), count)),
            np.exp(rng.uniform(np.log(0.01), np.log(0.15), count)),
            rng.uniform(0.2, 1, count) * rng.choice([-1, 1], count),
        )
        coarse = np.linspace(0, self._hz[-1], 2048)
        response = modes.response(coarse) / (1 + (coarse / top / self._between(0.3, 5)) ** 2)
        return np.asarray(np.interp(self._hz, coarse, response / np.abs(response).max()))

    def _noise_floor(self) -> Floats:
        """The background's amplitude at each frequency, with a median of 1."""
        if self._chance(0.15):
            return np.ones(len(self._hz))
        knots = np.cumsum(self._rng.normal(-0.1, 0.5, 14))
        floor = np.exp(np.interp(self._hz, np.linspace(0, self._hz[-1], len(knots)), knots))
        floor *= 1 + self._between(0.3, 10) * np.abs(self._path())
        return np.asarray(floor / np.median(floor[::16]))

    def _heard(self, force: Floats, low_db: float, high_db: float) -> Spectrum:
        """A force at the sensor, this far over the floor in the band that suits it best."""
        path = self._path() * (self._colour if self._chance(0.5) else 1)
        running = np.cumsum((np.abs(path) / self._floor) ** 2)
        width = int(5 * self.bearing.bpfi * (self._revolutions[-1] - self._revolutions[0]))
        loudest = (running[width:] - running[:-width]).max() / width
        gain = (10 ** (self._rng.uniform(low_db, high_db) / 10) / loudest) ** 0.5
        return np.asarray(np.fft.rfft(force / (force.std() or 1)) * path * gain)

    def _blows(self, at: Floats, sizes: Floats, rough: float = 0.0) -> Floats:
        """Impacts at these revolutions, or bursts of noise that last ``rough`` revolutions."""
        length = len(self._revolutions)
        position = np.interp(at, self._revolutions, np.arange(length), right=0) * 0.999999
        whole, part = position.astype(int), position % 1
        force = np.bincount(whole, sizes * (1 - part), length)
        force += np.bincount(whole + 1, sizes * part, length)
        if width := int(rough * 60 / self.rpm * self.sample_rate):
            total = np.cumsum(force)
            force = (total - np.r_[np.zeros(width), total[:-width]]) * self._rng.normal(size=length)
        return np.asarray(force, np.float64)

    def _train(self, order: float, jitter: float = 0.0) -> Floats:
        """Something that strikes, or rubs, this often in each revolution."""
        rng, start = self._rng, self._revolutions[0]
        count = int((self._revolutions[-1] - start) * order) + 1
        at = start + (rng.uniform() + np.cumsum(1 + jitter * rng.normal(size=count)) - 1) / order
        rough = self._between(0.03, 0.7) / max(order, 0.5) * self._chance(0.6)
        return self._blows(at, rng.lognormal(0, rng.uniform(0, 0.4), count), rough)

    def _tone(self, order: float, cycles: Floats, low: float, high: float) -> Floats:
        """A sine at this order of ``cycles``, scaled by the floor there. None above Nyquist."""
        hz = order * (cycles[-1] - cycles[0]) / self._time[-1]
        level = np.interp(hz, self._hz, self._floor, right=0) * self._between(low, high)
        return np.asarray(level * self._sine(order * cycles))

    def _tones(self) -> Iterator[Floats]:
        rng, revolutions, mains = self._rng, self._revolutions, self._mains_hz * self._time
        highest = 30 * self.sample_rate / self.rpm
        count = int(min(self._between(2, 120), highest))
        harmonics = rng.lognormal(0, 1, count) / np.arange(1, count + 1) ** rng.uniform(0, 1.5)
        wave = np.fft.irfft(np.r_[0, harmonics * np.exp(7j * rng.uniform(size=count))], _TABLE)
        level = self._floor[len(self._floor) // 50] * self._between(0.02, 4) * self._chance(0.9)
        yield level * _TABLE / 2 * wave[(revolutions * _TABLE).astype(int) % _TABLE]
        if self._chance(0.4):  # gears, modulated by both their shafts
            teeth, other = int(rng.integers(11, 90)), self._between(0.15, 4)
            sway = 1 + sum(
                rng.uniform(0, 0.4) * self._sine(k * revolutions) for k in (1, other, 2 * other)
            )
            yield sway * np.sum(
                [self._tone(k * teeth, revolutions, 0.1, 6) for k in (1, 2, 3)], axis=0
            )
            yield self._tone(other, revolutions, 0.05, 2)
        if self._chance(0.5):  # hum, and a motor's slots, modulated at twice the mains
            yield from (self._tone(k, mains, 0.02, 3) for k in (1, 2, 3, 6) if self._chance(0.6))
            slots = self._tone(int(rng.integers(20, 70)), revolutions, 0.05, 4)
            yield slots * (1 + rng.uniform() * self._sine(2 * mains))
        for _ in range(rng.integers(0, 8)):
            yield self._tone(highest * rng.uniform() ** 2, revolutions, 0.03, 2)

    def _disturbances(self) -> Iterator[Spectrum]:
        rng, mains = self._rng, 60 * self._mains_hz / self.rpm
        if self._chance(0.4):  # a rub, looseness, a chipped tooth, vanes or pistons
            force = self._train(1.0) * rng.uniform() + self._train(
                rng.choice([1, 1, 2, 3, 4, 5, 6])
            )
            yield self._heard(force, -14, 12)
        if self._chance(0.25):  # a drive, or the motor's magnetic pull
            yield self._heard(self._train(rng.choice([1, 2, 2, 2, 6]) * mains), -14, 14)
        for _ in range(rng.choice(3, p=[0.6, 0.3, 0.1])):  # neighbours, at any speed
            yield self._heard(
                self._train(self._between(0.25, 14), self._between(1e-4, 0.01)), -16, 6
            )
        if self._chance(0.4):
            yield self._heard(self._rolling(), -8, 10)
        if self._chance(0.3):  # knocks, some of which bounce
            at = rng.uniform(
                self._revolutions[0], self._revolutions[-1], int(self._between(1, 150))
            )
            if self._chance(0.4):
                at = at + rng.exponential(self._between(0.05, 1), (rng.integers(2, 8), len(at)))
            sizes = rng.lognormal(0, rng.uniform(0.2, 1), at.size)
            yield self._heard(self._blows(at.ravel(), sizes), -16, 10)

    def _mimics(self) -> Iterator[Spectrum]:
        """What lies at or near a fault's order, and is no fault."""
        rng, orders, mains = self._rng, self.bearing.orders, 60 * self._mains_hz / self.rpm
        mimic = orders.impacts(str(rng.choice(CONDITIONS[1:])))
        if self._chance(0.25):  # a faint one that falls on a fault order
            yield self._heard(self._train(mimic * rng.normal(1, 0.015), 0.002), -12, -3)
        elif self._chance(0.15):  # a loud one that falls beside it
            beside = 1 + rng.choice([-1, 1]) * rng.uniform(0.03, 0.09)
            yield self._heard(self._train(mimic * beside, 0.002), -5, 12)
        elif self._chance(0.2):  # a smooth throb, there or at twice the mains
            order = rng.choice([mimic * rng.normal(1, 0.02), 2 * mains])
            throb = 1 + rng.uniform(0.1, 0.8) * self._sine(order * self._revolutions)
            yield self._heard(throb * rng.normal(size=len(throb)), -6, 10)
        if self._chance(0.3):  # a race in service has dents, far too slight to call a fault
            yield self._heard(self._strikes(str(rng.choice(["inner", "outer"]))), -11, -2)

    def _rolling(self) -> Floats:
        """A race's texture repeats as balls pass, as a fault would, but it never strikes."""
        rng, bearing, revolutions = self._rng, self.bearing, self._revolutions
        cage = bearing.ftf * rng.normal(1, 0.003)
        sway = 1 + rng.uniform(0, 1) * self._sine(revolutions)
        force = np.zeros(len(revolutions))
        outer = bearing.balls * cage
        for order, swaying, most in [(outer, 0, 1), (bearing.balls - outer, 1, 1), (cage, 0, 0.4)]:
            texture = rng.normal(size=int(60 * self.sample_rate / self.rpm / order) + 1)
            place = order * revolutions % 1 * len(texture)
            rolled = np.interp(place, np.arange(len(texture) + 1), np.r_[texture, texture[0]])
            force += self._between(0.15, most) * (sway if swaying else 1) * rolled
        return force

    def _strikes(self, place: str, *, bursts: bool = False) -> Floats:
        rng, bearing, ball = self._rng, self.bearing, place == "ball"
        defect = Defect(
            place,
            slip=rng.normal(0, 0.003) if self._chance(0.6) else rng.uniform(-0.01, 0.022),
            jitter=self._between(0.001, 0.08 if ball else 0.025) * (bursts or not self._steady),
            load_zone=self._between(0.2, 3),
            scatter=self._between(0.005 if self._steady else 0.05, 1.0 if ball else 0.6),
            rattle=self._between(0.01, 0.5),
            far_side=rng.uniform(0.2, 1),
        )
        at, sizes = defect.strikes(rng, bearing, self._revolutions[0], self._revolutions[-1])
        if self._chance(0.5 if place == "outer" else 0.2):  # unbalance or looseness turns the load
            sizes *= self._between(0.02, 1) + stribeck(at + rng.uniform(), self._between(0.25, 2))
        if not ball and self._chance(0.3):  # no two balls are alike
            each = rng.lognormal(0, rng.uniform(0.05, 0.4), bearing.balls)
            sizes *= np.resize(each, len(at))
        if bursts:
            knots = np.arange(
                self._revolutions[0], self._revolutions[-1] + 8, self._between(0.4, 8)
            )
            aim = np.interp(at, knots, rng.normal(size=len(knots)))
            sizes *= np.maximum(aim - np.quantile(aim, 1 - self._between(0.04, 0.5)), 0)
        elif self._chance(0.5 if ball else 0.15):  # it comes and goes with the load
            knots = np.arange(
                self._revolutions[0], self._revolutions[-1] + 30, self._between(1, 30)
            )
            depth = rng.uniform(0.3, 1.5 if ball else 1)
            sizes *= np.exp(depth * np.interp(at, knots, rng.normal(size=len(knots))))
        gap = 1 / bearing.orders.impacts(place)
        if self._chance(0.3):  # into a wide spall, and out of it
            at = np.r_[at, at + gap * rng.uniform(0.03, 0.35)]
            sizes = np.r_[sizes, sizes * rng.uniform(0.2, 1)]
        return self._blows(at, sizes, gap * self._between(0.03, 0.6) * self._chance(0.3))
