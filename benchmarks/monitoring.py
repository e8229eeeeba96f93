"""Wear and healthy-only monitoring on real recordings, beside their baselines.

Usage: python benchmarks/monitoring.py DATA_FOLDER [novelty | WEAR_MODEL]...
"""

import logging
import sys
from pathlib import Path

import numpy as np

import judder

CONDITIONS = ["depth_mm", "feed_mm_rev", "material"]
LEARNED, CHECKED = 30, 60  # snapshots up to the first are learned, and up to the second healthy


def wear(folder, model):
    """Leave one tool out. Cuts left are judged on tools that were measured past the limit."""
    for name, inputs in [("conditions", CONDITIONS), ("usage too", [*CONDITIONS, "usage"])]:
        result = judder.evaluate(
            folder / "nasa-milling", model=model, target="wear_um", inputs=inputs, progress=False
        )
        misses = []
        for cuts in result.by_tool.values():
            worn = [cut.number for cut in cuts if (cut.true_um or 0) >= result.stages.limits_um[-1]]
            before = [
                cut for cut in cuts if worn and cut.number < worn[0] and cut.wear_um is not None
            ]
            misses += [cut.cuts_left - (worn[0] - 1 - cut.number) for cut in before]
        scores, baseline = result.scores, result.baseline
        print(
            f"{model}, {name}: {scores.count} cuts, MAE {scores.mae_um:.1f} µm, stages "
            f"{scores.stage_accuracy:.0%}, coverage {result.coverage:.0%}, width "
            f"{result.width_um:.0f} µm, cuts left off by {np.abs(misses).mean():.1f}; no sensors "
            f"{baseline.mae_um:.1f} µm, {baseline.stage_accuracy:.0%}; chose {set(result.chosen)}"
        )


def alarms(flags, life):
    """The share flagged while healthy, and the share of life under the last unbroken alarm."""
    start = np.flatnonzero(~np.append(False, flags))[-1]
    return flags[LEARNED:CHECKED].mean(), 1 - life[start] if flags[-1] else 0.0


def novelty(folder):
    data, rows = judder.Dataset(folder / "femto"), []
    print(
        f"{'':12}{'novelty':>18}{'each alone':>18}{'RMS + 3 sigma':>18}\n{'':12}"
        + "    flags  warning" * 3
    )
    for asset in sorted({entry.asset for entry in data}):
        entries = sorted(data.where(asset=asset), key=lambda entry: entry.metadata["order"].number)
        model = judder.train(entries[:LEARNED], model="novelty", progress=False)
        rms = np.array([entry.open().read().samples.std(axis=1) for entry in entries])
        usual = rms[:LEARNED].mean(axis=0) + 3 * rms[:LEARNED].std(axis=0)
        flags = [
            np.array([each.label == "anomalous" for each in model.predict_all(entries)]),
            np.array([model.predict(entry).label == "anomalous" for entry in entries]),
            (rms > usual).any(axis=1),
        ]
        life = [entry.metadata["life"].number for entry in entries]
        rows.append([share for each in flags for share in alarms(each, life)])
        print(f"{asset:12}" + "".join(f"{share:9.1%}" for share in rows[-1]))
    print(f"{'median':12}" + "".join(f"{share:9.1%}" for share in np.median(rows, axis=0)))
    return rows


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or ["novelty", "auto"]:
        novelty(folder) if name == "novelty" else wear(folder, name)
