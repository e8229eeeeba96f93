"""`judder demo`: the whole job, on simulated machines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from judder.assessment import Assessment
from judder.data import Dataset
from judder.data.writing import write_manifest
from judder.diagnosis import Diagnosis, diagnose
from judder.errors import UsageError
from judder.evaluation import evaluate
from judder.model.task import Result
from judder.physics import BearingRig, Cutter
from judder.physics.bearings import CONDITIONS
from judder.recording import Recording
from judder.report import write_evaluation
from judder.tasks.diagnose.figures import write_diagnosis
from judder.training import train

NOTICE = (
    "These data are simulated. The scores show how Judder works, not how it does on your machines."
)
REPORT, DIAGNOSIS = "report.html", "diagnosis.html"

_MARK = "SIMULATED.txt"
_RIGS, _NEW_RIGS = 30, 5  # of each condition: in all, and kept for testing
_TOOLS, _NEW_TOOLS, _CUTS = 16, 8, 8
_EPOCHS = 10
_WEAR_LIMITS_UM = (85, 135)

Simulated = Iterator[tuple[str, Recording, Mapping[str, object]]]


@dataclass(frozen=True)
class Trained:
    evaluation: Result
    prediction: Assessment
    model: Path


def diagnose_demo(out: Path, *, seed: int = 0) -> list[Diagnosis]:
    """Diagnose a bearing in each condition, with no training, leaving the files in ``out``."""
    _claim(out)
    rows = {"rpm": 1800, "bearing": 6205}
    rigs = {condition: BearingRig(condition, seed=seed) for condition in CONDITIONS}
    simulated = ((name, rig.record(rpm=1770, duration_s=4), rows) for name, rig in rigs.items())
    answers = [diagnose(entry) for entry in _save(out / "machines", simulated)]
    write_diagnosis(out / DIAGNOSIS, answers, banner=NOTICE)
    return answers


def learn_demo(out: Path, *, seed: int = 0, progress: bool = True) -> list[Trained]:
    """Train on some bearings and tools, then test on others, likewise."""
    _claim(out)
    outcomes = []
    for name, preset, simulated, stages in [
        ("bearings", "serevit", _bearings(seed), None),
        ("tools", "p2vit", _tools(seed), _WEAR_LIMITS_UM),
    ]:
        data, path = _save(out / name, simulated), out / f"{name}.judder"
        known, new = data.where(set="train"), data.where(set="test")
        model = train(
            known, path, model=preset, stages=stages, epochs=_EPOCHS, seed=seed, progress=progress
        )
        evaluation = evaluate(new, from_model=model, progress=False)
        outcomes.append(Trained(evaluation, model.predict(new.entries[-1]), path))
    write_evaluation(out / REPORT, [outcome.evaluation for outcome in outcomes], banner=NOTICE)
    return outcomes


def _claim(out: Path) -> None:
    ours = ("machines", "bearings", "tools", "bearings.judder", "tools.judder", REPORT, DIAGNOSIS)
    if not (out / _MARK).exists() and (taken := [name for name in ours if (out / name).exists()]):
        raise UsageError(f"{out / taken[0]} exists, and is not the demo's. Pass another --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).write_text(f"{NOTICE}\n")


def _bearings(seed: int) -> Simulated:
    rng = np.random.default_rng(seed)
    for condition in CONDITIONS:
        for number in range(_RIGS):
            rpm, asset = int(rng.integers(1720, 1800)), f"{condition}-{number + 1:02}"
            recording = BearingRig(condition, seed=seed * _RIGS + number).record(rpm=rpm)
            part = "test" if number >= _RIGS - _NEW_RIGS else "train"
            yield (
                asset,
                recording,
                {"label": condition, "asset": asset, "rpm": rpm, "bearing": 6205, "set": part},
            )


def _tools(seed: int) -> Simulated:
    for number in range(_TOOLS):
        cutter, asset = Cutter(seed=seed * _TOOLS + number), f"tool-{number + 1}"
        for cut in range(1, _CUTS + 1):
            wear_um = round(cutter.wear_um((cut - 1) / (_CUTS - 1)))
            whole = cutter.cut(wear_um, duration_s=1, sample_rate=12_500, seed=cut)
            recording = Recording(whole.samples[:1], 12_500, whole.channels[:1], whole.units[:1])
            part = "test" if number >= _TOOLS - _NEW_TOOLS else "train"
            row = {"asset": asset, "order": cut, "wear_um": wear_um, "set": part}
            yield f"{asset}-cut-{cut:02}", recording, row


def _save(folder: Path, simulated: Simulated) -> Dataset:
    folder.mkdir(exist_ok=True)
    rows = []
    for name, recording, row in simulated:
        path = folder / f"{name}.npz"
        arrays = {recording.channels[0]: recording.samples[0], "unit": recording.units[0]}
        np.savez(path, sample_rate=recording.sample_rate, **arrays)  # type: ignore[arg-type]
        rows.append({"file": path, **row})
    write_manifest(folder / "manifest.csv", rows)
    return Dataset(folder)
