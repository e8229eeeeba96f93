"""The protocol of Sharma and Verma (2026): pre-train on CWRU, then fine-tune on T1 and T2."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from judder.data import Dataset, Entry
from judder.errors import DataError, listing
from judder.papers.protocol import Budget, Case, Trial, Variant, baselines

_SMALL = {"patch": 8, "width": 48, "depth": 3, "heads": 4, "mlp": 96, "position_std": 0.5}
BUDGETS = {
    "paper": Budget(128, 40, None, 16, {}, 1e-5, 1e-4, seeds=3, baseline_seeds=3, scored=None),
    "small": Budget(
        32,
        4,
        50,
        16,
        _SMALL,
        5e-4,
        1e-4,
        seeds=3,
        baseline_seeds=1,
        scored=400,
        warmup_steps=10,
        normalised_rate=1e-3,
    ),
    "quick": Budget(32, 2, 20, 16, _SMALL, 5e-4, 1e-4, seeds=1, baseline_seeds=1, scored=100),
}


def _own(name: str, title: str, **options: str) -> Variant:
    return Variant(name, title, "serevit-paper", options)


SEREVIT = _own("serevit", "SeReViT")
PLAIN = _own("vit", "No residual", attention="plain")
FIXED = _own("serevit-fixed", "Fixed head", attention="fixed")
NORMS = [_own("serevit-l2", "L2 norm", norm="l2"), _own("serevit-linf", "L∞ norm", norm="linf")]
COMPARED = [
    *baselines(
        svm="SVM",
        squeezenet="SqueezeNet",
        googlenet="GoogLeNet",
        densenet="DenseNet-121",
        resnext="ResNeXt-50",
        efficientnet="EfficientNet-B1",
        vit_b16="ViT-B/16",
    ),
    _own("revit", "ReViT", attention="revit"),
    SEREVIT,
    *baselines(forest="Forest"),
]
# Table 4, by window and NFFT. The paper's own setting is SeReViT itself.
GRID = {
    (window, n_fft): _own(f"serevit-{window}-{n_fft}", f"Window {window}, NFFT {n_fft}")
    for window in (50, 100, 200)
    for n_fft in (16, 32, 64)
} | {(100, 32): SEREVIT}
COSTED = [*COMPARED, PLAIN, FIXED]
VARIANTS = [*COSTED, *NORMS, *(each for each in GRID.values() if each != SEREVIT)]

T1 = [f"T1 {load} hp" for load in (1, 2, 3)]
T2 = [f"T2 L{setting}" for setting in (1, 2, 3, 4)]
_SHARES = 0.16, 0.2
_SNR_DB = 10
# CWRU's file numbers: healthy, inner, ball and outer. The 14 mil faults are other bearings.
_SOURCE, _TARGET, _OTHERS = (97, 105, 118, 130), (97, 209, 222, 234), (169, 185, 197)
_SETTINGS = ("N09_M07_F10", "N15_M01_F10", "N15_M07_F04", "N15_M07_F10")
# The paper names no Paderborn bearings. These are ours: to train on, and then only to score.
_BEARINGS = {"healthy": ("K001", "K002"), "inner": ("KI21", "KI18"), "outer": ("KA04", "KA16")}


def noisy(case: str) -> str:
    return f"{case}, {_SNR_DB} dB"


def cases(data: Mapping[str, Dataset], notes: list[str], *, quick: bool) -> list[Case]:
    """The source first, if there is one, and then each target, clean and noisy."""
    source: list[Case] = []
    targets: list[Case] = []
    if "cwru" in data:
        source, targets = _cwru(data["cwru"], notes)
    else:
        notes.append("T1, Table 4 and the source stage are skipped: pass --cwru for them.")
    second = _paderborn(data["paderborn"], notes) if "paderborn" in data else []
    if not second:
        notes.append("T2 is skipped: pass --paderborn for it.")
    targets = targets[:1] + second[:1] if quick else targets + second
    return source + targets + [replace(c, name=noisy(c.name), snr_db=_SNR_DB) for c in targets]


def trials(found: Sequence[Case], budget: Budget, variant: Variant, seed: int) -> Iterator[Trial]:
    source = next((case for case in found if case.name == "source"), None)
    grid = [key for key, each in GRID.items() if each == variant != SEREVIT]
    window, n_fft = grid[0] if grid else (100, None)
    for case in found:
        if case != source and (not grid or case.name in (T1[0], noisy(T1[0]))):
            yield Trial(
                "serevit",
                variant,
                case,
                budget,
                400 if case.name.startswith("T2") else window,
                seed,
                source=(source, window) if source and variant.own else None,
                n_fft=n_fft,
            )


def _cwru(data: Dataset, notes: list[str]) -> tuple[list[Case], list[Case]]:
    files = {Path(entry.name).stem: entry for entry in data}

    def rows(numbers: Sequence[int], load: int, end: str, role: str = "") -> list[Entry]:
        names = [str(number + load) for number in numbers]
        if missing := [f"{name}.mat" for name in names if name not in files]:
            raise DataError(f"The CWRU data lack {listing(missing)}. Get them: judder fetch cwru")
        return [files[name].given(channel=f"{end}_time", role=role) for name in names]

    def targets(end: str) -> list[Case]:
        return [
            Case(
                name, rows(_TARGET, load, end) + rows(_OTHERS, load, end, "other"), _SHARES, 40_000
            )
            for load, name in enumerate(T1, 1)
        ]

    found = targets("FE")
    if not all(_has_fan_end(entry) for case in found for entry in case.entries):
        notes.append("T1 is on the drive-end sensor: some files lack the paper's, at the fan end.")
        found = targets("DE")
    notes.append("Only SeReViT, its ablations and ReViT train on the source first.")
    notes.append("T1's held-out assets are the three 14 mil faults. CWRU has one healthy bearing.")
    return [Case("source", rows(_SOURCE, 0, "DE"), _SHARES)], found


def _has_fan_end(entry: Entry) -> bool:
    return any(channel.name.endswith("FE_time") for channel in entry.source().channels)


def _paderborn(data: Dataset, notes: list[str]) -> list[Case]:
    roles: dict[str, str] = {}
    for label, ours in _BEARINGS.items():
        assets = sorted({entry.asset for entry in data if entry.label == label} - {""})
        if not assets:
            raise DataError(f"The Paderborn data have no {label} recording that names its asset.")
        ranked = [each for each in ours if each in assets] + [a for a in assets if a not in ours]
        roles |= dict(zip(ranked, ("", "other"), strict=False))
    trained, others = ([a for a in roles if roles[a] == role] for role in ("", "other"))
    notes.append(f"T2 trains on {listing(trained)}, and holds out {listing(others) or 'none'}.")
    found = []
    for name, setting in zip(T2, _SETTINGS, strict=True):
        rows = [
            e
            for e in data
            if e.asset in roles and e.metadata["setting"].text in (setting, name[3:])
        ]
        if {entry.asset for entry in rows} >= set(trained):
            found.append(Case(name, [e.given(role=roles[e.asset]) for e in rows], _SHARES, 200_000))
        else:
            notes.append(f"{name} is skipped: not every class has the setting {setting}.")
    return found
