"""The PHM Society's 2010 milling data: 315 cuts by each of three cutters with measured wear."""

from pathlib import Path

import numpy as np

from judder.data.public.download import Job, PublicSet, Row
from judder.errors import DataError
from judder.io import read

# The P2ViT paper's Table 1: the last cut of the initial stage, and of the normal one.
_STAGE_ENDS = {"c1": (47, 146), "c4": (135, 204), "c6": (81, 188)}
_FLUTES = ("flute_1", "flute_2", "flute_3")


def _rows(job: Job) -> list[Row]:
    if not job.copy:
        raise DataError(
            "PHM2010 cannot be downloaded without an account. Get it from Kaggle "
            "(rabahba/phm-data-challenge-2010), unpack it, and pass its folder with --from."
        )
    rows: list[Row] = []
    for cutter, (initial, normal) in _STAGE_ENDS.items():
        cuts = {n: job.on_disk.get(f"c_{cutter[1]}_{n:03}.csv") for n in range(1, 316)}
        present = {number: path for number, path in cuts.items() if path}
        try:
            wear = _wear(job.on_disk.get(f"{cutter}_wear.csv")) if present else {}
        except DataError as error:
            job.fail(f"{cutter}_wear.csv", error)
            continue
        if len(present) < len(cuts):
            job.notes.append(f"The copy has {len(present)} of {cutter}'s {len(cuts)} cuts.")
        if present and not wear:
            job.notes.append(f"The copy lacks {cutter}_wear.csv, so {cutter} has no wear.")
        for number, path in present.items():
            flutes = wear.get(number, [])
            rows.append(
                {
                    "file": path,
                    "sample_rate": 50_000,
                    "label": ("initial", "normal", "severe")[
                        (number > initial) + (number > normal)
                    ],
                    "asset": cutter,
                    "order": number,
                    "rpm": 10_400,
                    "wear_um": round(float(np.mean(flutes)), 3) if flutes else None,
                    **dict(zip(_FLUTES, flutes, strict=False)),
                }
            )
    return job.chosen(rows) if rows else []


def _wear(path: Path | None) -> dict[int, list[float]]:
    if path is None:
        return {}
    table = read(path, channel=["cut", *_FLUTES]).samples.astype(float).round(3)
    return {int(cut): flutes for cut, *flutes in table.T.tolist()}


SET = PublicSet(
    credit="PHM Society, 2010 data challenge. Stages: Zheng et al. (2025), Table 1",
    licence="No licence is stated. Credit the source, and ask it before passing the data on.",
    url=None,
    layout="It should hold c1_wear.csv and c_1_001.csv to c_1_315.csv, and likewise c4 and c6.",
    rows=_rows,
)
