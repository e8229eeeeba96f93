"""The diagnoser's view of a recording, gathered segment by segment."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from judder.model.graph import Graph, softmax
from judder.physics.bearings import CONDITIONS
from judder.physics.machine import Kinematics
from judder.tasks.diagnose.evidence import DESCRIPTIONS, Evidence
from judder.tasks.diagnose.profiles import Specimen, symptoms_of
from judder.transforms.envelope import Floats
from judder.transforms.orders import Segment

_CERTAIN = 0.99  # impacts this plain show that the machine runs
_SOME_SEGMENTS = 0.03  # more than the 2% of healthy ones that the diagnoser's threshold lets by


@dataclass
class Segments:
    kinematics: Kinematics
    segments: list[Segment] = field(default_factory=list)  # without their families
    verdicts: list[Floats | None] = field(default_factory=list)  # probabilities of `CONDITIONS`
    # For each condition, its clearest segment: whether the machine ran and how sure, and evidence.
    best: dict[str, tuple[tuple[bool, float], Evidence]] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph, segments: Iterable[Segment], kinematics: Kinematics) -> "Segments":
        seen, start_s = cls(kinematics), 0.0
        for segment in segments:
            verdict = None
            if families := segment.families:
                verdict = softmax(graph(families.features[None])[0].astype(np.float64))
                if verdict[1:].max() > _CERTAIN:
                    segment = replace(segment, reason="")
                condition, rank = CONDITIONS[verdict.argmax()], (not segment.reason, verdict.max())
                if condition not in seen.best or rank > seen.best[condition][0]:
                    fault = condition if condition in DESCRIPTIONS else None
                    seen.best[condition] = rank, Evidence.of(families, kinematics, start_s, fault)
            seen.segments.append(replace(segment, families=None))
            seen.verdicts.append(verdict)
            start_s += segment.duration_s
        return seen

    @property
    def read(self) -> list[int]:
        """The segments that hold a running machine; or if none does, those that hold noise."""
        running = [index for index, segment in enumerate(self.segments) if not segment.reason]
        return running or [n for n, verdict in enumerate(self.verdicts) if verdict is not None]

    def verdict(self, among: list[int]) -> Floats:
        weights = [self.segments[index].duration_s for index in among]
        return np.asarray(np.average(np.array([self.verdicts[i] for i in among]), 0, weights))

    def specimen(self, among: list[int], label: str = "", asset: str = "") -> Specimen:
        shapes = [self.segments[index].shape_db for index in among]
        return Specimen(
            label=label,
            asset=asset,
            rpm=self.kinematics.rpm,
            bearing=self.kinematics.bearing,
            featureless=bool(self.segments[among[0]].reason),
            symptoms=symptoms_of(self.verdict(among)).round(5).tolist(),
            shape_db=tuple(round(float(np.mean(band)), 1) for band in zip(*shapes, strict=False)),
        )

    def passing_fault(self, threshold: float) -> tuple[str, int] | None:
        """The fault that most segments name by themselves, and how many do, if enough do."""
        if len(read := self.read) < 2:
            return None
        named = (np.array([self.verdicts[n] for n in read])[:, 1:] >= threshold).sum(axis=0)
        enough = named.max() >= _SOME_SEGMENTS * len(read)
        return (CONDITIONS[1 + named.argmax()], int(named.max())) if enough else None

    def evidence(self, threshold: float) -> Evidence | None:
        """Of the segment that best shows the most probable condition, or else a passing fault."""
        if not self.best:
            return None
        shown = CONDITIONS[self.verdict(self.read).argmax()]
        if shown not in DESCRIPTIONS and (passing := self.passing_fault(threshold)):
            shown = passing[0]
        return self.best[max(self.best, key=lambda name: (name == shown, self.best[name][0]))][1]

    def velocity_mm_s(self) -> float | None:
        """While the machine ran, since a stop would flatter it."""
        running = [each for each in self.segments if not each.reason] or self.segments
        known = [(s.velocity_mm_s, s.duration_s) for s in running if s.velocity_mm_s]
        speeds, weights = np.array(known).reshape(-1, 2).T
        return float(np.sqrt(np.average(speeds**2, weights=weights))) if known else None
