"""The tables and figures of the P2ViT study, beside those that the paper reports."""

from collections.abc import Iterator
from dataclasses import astuple, replace

from judder.papers.p2vit import COMPARED, LEVELS, P2VIT, PICTURES, POINTWISE, UNPOOLED
from judder.papers.study import Bars, Estimate, Radar, Section, Table
from judder.papers.summary import Results, ablation, verdict

_MEASURES = ["Precision", "Recall", "Specificity", "F1"]
# The paper gives its other models only in charts, and as leads in its text.
_ACCURACY = 94.4
_LEADS = "The paper reports that P2ViT leads the best CNN by 0.4 points, and ViT by 10."
_TABLE_4 = {
    "initial": (94.0, 96.1, 97.6, 95.0),
    "normal": (93.4, 89.5, 97.4, 91.4),
    "severe": (95.4, 96.7, 96.5, 96.0),
    "Mean": (94.3, 94.1, 97.2, 94.1),
}


def findings(results: Results) -> list[str | None]:
    return [
        verdict(results.of(cases=[case]), f"{feature}, {where},", P2VIT, without)
        for feature, without in [("pyramid pooling", UNPOOLED), ("the depthwise FFN", POINTWISE)]
        for case, where in [(PICTURES, "on the paper's pictures"), (LEVELS, "with amplitude kept")]
    ]


def sections(everything: Results) -> Iterator[Section]:
    results, levels = (everything.of(cases=[case]) for case in (PICTURES, LEVELS))
    splits = [each for _, each in results.splits()]
    accuracies = {
        results.title(variant): {each.split: each.of(variant).accuracy() for each in splits}
        for variant in results.present(COMPARED)
    }
    if ours := accuracies.get(P2VIT.title, {}).get(results.leaky.split):
        accuracies[P2VIT.title][results.leaky.split] = replace(ours, reported=_ACCURACY)
    chance = [Estimate(100 * each.scores().chance) for each in splits]
    rows = [[title, *cells.values()] for title, cells in accuracies.items()]
    header = ["Model", *(each.split.capitalize() for each in splits)]
    yield Table("summary", "Every model", header, [*rows, ["Commonest class", *chance]], _LEADS)
    others = [UNPOOLED, POINTWISE]
    yield ablation(results, "ablation", "Ablations, on the paper's pictures", P2VIT, others)
    title = "Ablations and classical models, with amplitude kept and channels stacked"
    yield ablation(levels, "ablation-amplitude", title, P2VIT, [*others, *COMPARED[-2:]])
    for name, each in results.splits():
        if each.of(P2VIT):
            yield _table_4(each.of(P2VIT), name)
    yield results.leaky.curves("figures-15-19", "Figures 15 and 19: training", COMPARED)
    for name, each in results.splits():
        yield each.confusions(f"figures-14-16-{name}", "Figures 14 and 16", COMPARED)
    radars = {each.split: _measures(each) for each in splits}
    yield Radar("figure-17", "Figure 17: means over classes", ["Accuracy", *_MEASURES], radars)
    yield Bars("figure-18", "Figure 18: accuracy", "Windows right (%)", {"": accuracies})


def _table_4(results: Results, name: str) -> Table:
    scores, reported = results.scores(), _TABLE_4 if results.leaky else {}
    rows = [
        [
            label,
            *(
                Estimate(100 * value, reported=theirs)
                for value, theirs in zip(
                    astuple(each), reported.get(label, [None] * 4), strict=False
                )
            ),
        ]
        for label, each in (scores.classes | {"Mean": scores.macro}).items()
    ]
    title = f"Table 4: P2ViT by class, under {results.split}, with seeds pooled"
    return Table(f"table-4-{name}", title, ["Class", *_MEASURES], rows)


def _measures(results: Results) -> dict[str, list[float]]:
    pooled = {results.title(each): results.of(each).scores() for each in results.present(COMPARED)}
    return {title: [each.accuracy, *astuple(each.macro)[:4]] for title, each in pooled.items()}
