"""The tables and figures of the SeReViT study, beside those that the paper reports."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from judder.papers.protocol import Variant
from judder.papers.serevit import COMPARED, FIXED, GRID, NORMS, PLAIN, SEREVIT, T1, T2, noisy
from judder.papers.study import Bars, Estimate, Section, Table
from judder.papers.summary import Results, ablation, verdict

_GROUPS = {
    "T1": T1,
    noisy("T1"): list(map(noisy, T1)),
    "T2": T2,
    noisy("T2"): list(map(noisy, T2)),
}
_CASES = [case for cases in _GROUPS.values() for case in cases]
# Tables 1 to 3 of the paper, in the order of the cases above.
_ROWS = {
    "svm": "95.9 86.3 87.5 88.8 81.3 78.1 94.7 93.3 93.3 90.7 95 78.7 93.3 87.5",
    "squeezenet": "94.4 91.3 87.5 88.4 86.3 81.3 95.83 94.7 93.3 90.7 90 93.3 87.5 91.3",
    "googlenet": "95.6 90.6 88.1 87.8 90.6 81.3 95.83 91.7 90.7 94.7 89.7 87.5 90.3 89.3",
    "densenet": "95.3 93.8 87.5 90.6 86.3 86.3 95.3 95 94.3 91.7 93 91.7 90.7 87.5",
    "resnext": "95.3 91.3 90.3 89.4 90.6 83.1 95.83 95.7 96.7 93.3 90.7 90 93.7 91.3",
    "efficientnet": "94.7 96.3 90.9 90.3 91.3 86.3 93.75 97.3 96.7 92.3 93.7 95.3 95 91.7",
    "vit-b16": "97.5 98.1 96.3 94.7 91.3 92.4 96.88 96.3 94.3 96.7 96.3 93.3 91.7 93.3",
    "revit": "99.1 97.5 98.8 96.3 97.5 97.8 98.96 98.3 99.7 98.7 97.7 95.3 98 96.7",
    "serevit": "99.7 99.7 99.4 98.4 98.8 98.1 100 99.7 100 99.3 98.3 97.7 98.3 97.3",
    "serevit-l2": "98.8 97.5 97.5 98.1 97.5 96.3 97.7 94.3 94.3 96.7 91.7 92.3 90 91.7",
    "serevit-linf": "97.5 96.3 94.7 97.5 94.7 96.3 96.7 96.9 98.3 97.7 95.3 95.3 97.7 95.3",
}
# Table 4, in the order of the grid.
_GRID_ROWS = {
    T1[0]: "95.6 96.3 94.7 99.7 99.7 99.4 90.3 91.3 91.3",
    noisy(T1[0]): "91.3 92.4 91.3 98.4 98.4 98.1 86.3 86.3 87.8",
}
REPORTED = {
    (model, case): float(value)
    for model, row in _ROWS.items()
    for case, value in zip(_CASES, row.split(), strict=True)
} | {
    (variant.name, case): float(value)
    for case, row in _GRID_ROWS.items()
    for variant, value in zip(GRID.values(), row.split(), strict=True)
}


def findings(results: Results) -> list[str | None]:
    return [
        verdict(results, "the selective residual", SEREVIT, PLAIN),
        verdict(results, "selecting the head, rather than fixing one,", SEREVIT, FIXED),
    ]


def sections(results: Results) -> Iterator[Section]:
    first, second = ({case: [case] for case in part} for part in (_CASES[:6], _CASES[6:]))
    yield from _tables(results, "summary", "Every model, as means over cases", COMPARED, _GROUPS)
    yield ablation(
        results, "ablation", "The residual: means over every case", SEREVIT, [FIXED, PLAIN]
    )
    yield from _heads(results.leaky.of(SEREVIT))
    yield from _tables(results, "table-1", "Table 1: T1, from CWRU", COMPARED, first)
    yield from _tables(results, "table-2", "Table 2: T2, from Paderborn", COMPARED, second)
    norms = [replace(SEREVIT, title="L1 norm"), *NORMS]
    yield from _tables(results, "table-3", "Table 3: norms", norms, first | second)
    grid = [replace(each, title=f"Window {w}, NFFT {n}") for (w, n), each in GRID.items()]
    columns = {case: [case] for case in _GRID_ROWS}
    yield from _tables(results, "table-4", "Table 4: window and NFFT", grid, columns)
    shown = next(case for case in [*T2, *T1] if results.of(cases=[case]))
    yield results.leaky.of(cases=[shown]).curves("figure-4", f"Figure 4: {shown}", COMPARED)
    for name, each in results.splits():
        for number, case in [(5, shown), (6, noisy(shown))]:
            if found := each.of(cases=[case]):
                title = f"Figure {number}: {case}"
                yield found.confusions(f"figure-{number}-{name}", title, COMPARED)
    for number, group in [(7, "T1"), (8, "T2")]:
        yield from _improvement(results, number, group)


def _tables(
    results: Results,
    name: str,
    title: str,
    variants: Sequence[Variant],
    columns: dict[str, list[str]],
) -> Iterator[Table]:
    """One for each split. The paper's split has the reported figures beside ours."""
    for split, each in results.splits():
        run = {
            column: [c for c in cases if each.of(cases=[c])] for column, cases in columns.items()
        }
        run = {column: cases for column, cases in run.items() if cases}
        rows = [
            [each.title(variant), *(_cell(each, variant, cases) for cases in run.values())]
            for variant in each.present(variants)
        ]
        if run and rows:
            yield Table(f"{name}-{split}", f"{title}, under {each.split}", ["Model", *run], rows)


def _cell(results: Results, variant: Variant, cases: Sequence[str]) -> Estimate | None:
    cell = results.of(variant, cases).accuracy()
    return cell and replace(cell, reported=_reported(variant, cases) if results.leaky else None)


def _reported(variant: Variant, cases: Sequence[str]) -> float | None:
    values = [REPORTED[key] for case in cases if (key := (variant.name, case)) in REPORTED]
    return fmean(values) if values else None


def _heads(results: Results) -> Iterator[Table]:
    """Heads have no order from run to run, so they are ranked within each."""
    if results:
        ranked = np.sort([run.head_shares or [] for run in results.runs])[..., ::-1].mean(axis=0)
        header = ["Block", "Commonest head", *(f"Rank {n + 1}" for n in range(1, ranked.shape[1]))]
        rows = [
            [str(n), *(Estimate(100 * each) for each in row)] for n, row in enumerate(ranked, 1)
        ]
        yield Table("heads", "How often each head is selected, in per cent", header, rows)


def _improvement(results: Results, number: int, group: str) -> Iterator[Bars]:
    """TI: a model's mean accuracy minus the SVM's."""
    svm, *others = COMPARED
    panels: dict[str, dict[str, dict[str, Estimate | None]]] = {}
    for name in (group, noisy(group)):
        cases = [case for case in _GROUPS[name] if results.of(svm, [case])]
        found, bars = results.of(cases=cases), {}
        for variant in found.present(others):
            theirs, base = _reported(variant, cases), _reported(svm, cases)
            bars[found.title(variant)] = {
                "reported (leaky)": Estimate(theirs - base) if theirs and base else None,
                **{each.split: _gain(each, variant, svm) for _, each in found.splits()},
            }
        panels |= {name: bars} if bars else {}
    if panels:
        title = f"Figure {number}: transfer improvement on {group}"
        yield Bars(f"figure-{number}", title, "Points above the SVM", panels)


def _gain(results: Results, variant: Variant, base: Variant) -> Estimate:
    ours, theirs = (fmean(results.of(each).by_seed().values()) for each in (variant, base))
    return Estimate(100 * (ours - theirs))
