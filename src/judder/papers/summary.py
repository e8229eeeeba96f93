"""From runs to figures with intervals: what both studies' tables and charts are built of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from judder.data.splits import Leakage
from judder.evaluation.metrics import Scores, interval, scores
from judder.papers.cost import Cost
from judder.papers.protocol import Variant
from judder.papers.study import Confusions, Curves, Estimate, Table
from judder.papers.trials import Run

INTERVALS = (
    "Figures are the per cent of windows right, with a 95% interval. It covers both the spread "
    "over seeds (Student's t) and the size of the test: a count of windows under the paper's "
    "split, and of assets when they are held out. A lead's interval covers the seeds only, so it "
    "speaks of these test data and no others."
)


@dataclass(frozen=True)
class Results:
    """Some of a study's runs."""

    runs: Sequence[Run]

    def __bool__(self) -> bool:
        return bool(self.runs)

    def of(self, model: Variant | None = None, cases: Iterable[str] | None = None) -> "Results":
        wanted = None if cases is None else set(cases)
        runs = [run for run in self.runs if wanted is None or run.case in wanted]
        return Results([run for run in runs if model is None or run.model == model.name])

    @property
    def leaky(self) -> "Results":
        return Results([run for run in self.runs if run.split == Leakage.LEAKY])

    @property
    def held_out(self) -> "Results":
        return Results([run for run in self.runs if run.split != Leakage.LEAKY])

    @property
    def split(self) -> str:
        """The weakest kind of evidence among the runs."""
        split = max((run.split for run in self.runs), key=list(Leakage).index)
        return "the paper's split (leaky)" if split == Leakage.LEAKY else split

    def splits(self) -> list[tuple[str, "Results"]]:
        """Those of the two splits that have runs, each with a word for a file's name."""
        both = [("leaky", self.leaky), ("held-out", self.held_out)]
        return [(name, results) for name, results in both if results]

    def present(self, variants: Iterable[Variant]) -> list[Variant]:
        return [variant for variant in variants if self.of(variant)]

    def title(self, variant: Variant) -> str:
        return variant.title + ("*" if any(run.pretrained for run in self.of(variant).runs) else "")

    def by_seed(self) -> dict[int, float]:
        """Each seed's accuracy, as the mean of its cases'. The folds of a case are pooled."""
        counts: defaultdict[int, defaultdict[str, list[list[list[int]]]]]
        counts = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            counts[run.seed][run.case] += run.confusions.values()
        return {
            seed: fmean(np.sum(each, 0).trace() / np.sum(each) for each in cases.values())
            for seed, cases in counts.items()
        }

    def accuracy(self) -> Estimate | None:
        if not self.runs:
            return None
        seeds = list(self.by_seed().values())
        mean = fmean(seeds)
        counts: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
        for run in self.runs:
            for asset, each in run.confusions.items():
                counts[asset] += np.trace(each), np.sum(each)
        right, totals = np.array(list(counts.values())).T
        if self.leaky:  # assets are not the unit here, as the same ones are in training
            tested = int(totals.sum()) // len(seeds)
            right, totals = np.arange(tested) < round(mean * tested), np.ones(tested, int)
        low, high = interval(right.astype(int).tolist(), totals.tolist())
        margin = _margin(seeds) or 0
        low, high = max(min(low, mean - margin), 0), min(max(high, mean + margin), 1)
        return Estimate(100 * mean, 100 * low, 100 * high)

    def lead(self, model: Variant, over: Variant) -> Estimate | None:
        """In points. A seed fixes the split and the batches, so seeds are paired."""
        first, second = self.of(model).by_seed(), self.of(over).by_seed()
        leads = [100 * (first[seed] - second[seed]) for seed in first.keys() & second.keys()]
        if not leads:
            return None
        mean, margin = fmean(leads), _margin(leads)
        low, high = (None, None) if margin is None else (mean - margin, mean + margin)
        return Estimate(mean, low, high, form="+.1f")

    def scores(self) -> Scores:
        """Pooled, for runs of one case."""
        matrices = [np.array(each) for run in self.runs for each in run.confusions.values()]
        return scores(matrices, self.runs[0].labels)

    def confusions(self, name: str, title: str, variants: Sequence[Variant]) -> Confusions:
        first = Results([run for run in self.runs if run.seed == self.runs[0].seed])
        matrices = {self.title(v): first.of(v).scores().confusion for v in first.present(variants)}
        return Confusions(name, f"{title}, {self.split}, first seed", self.runs[0].labels, matrices)

    def curves(self, name: str, title: str, variants: Sequence[Variant]) -> Curves:
        histories = {self.title(v): self.of(v).runs[0].history for v in self.present(variants)}
        return Curves(name, f"{title}, first seed", {k: v for k, v in histories.items() if v})


def _margin(values: Sequence[float]) -> float | None:
    from scipy import stats

    count = len(values)
    return float(stats.t.ppf(0.975, count - 1) * stats.sem(values)) if count > 1 else None


def verdict(results: Results, feature: str, model: Variant, without: Variant) -> str | None:
    """Whether a feature helps, in words that follow from the intervals."""
    findings = []
    for _, each in results.splits():
        if lead := each.lead(model, without):
            if lead.low is None or lead.high is None:
                judged = "one seed cannot tell"
            else:
                sign = (lead.low > 0) - (lead.high < 0)
                judged = ("no measurable difference", "it helps", "it hurts")[sign]
            findings.append(f"Under {each.split}, {judged}: {lead} points.")
    return " ".join([f"Does {feature} help?", *findings]) if findings else None


def ablation(
    results: Results, name: str, title: str, model: Variant, others: Sequence[Variant]
) -> Table:
    splits = [each for _, each in results.splits()]
    header = [
        text for each in splits for text in (each.split.capitalize(), f"{model.title}'s lead")
    ]
    rows = [
        [
            variant.title,
            *(
                cell
                for each in splits
                for cell in (
                    each.of(variant).accuracy(),
                    None if variant == model else each.lead(model, variant),
                )
            ),
        ]
        for variant in results.present([model, *others])
    ]
    return Table(name, title, ["Model", *header], rows)


def cost_table(costs: Sequence[Cost], variants: Sequence[Variant]) -> Table:
    titles = {variant.name: variant.title for variant in variants}
    rows = [
        [
            titles[each.model],
            Estimate(each.parameters / 1e6, form=".2f") if each.parameters else None,
            Estimate(each.flops / 1e9, form=".2f") if each.flops else None,
            Estimate(each.latency_ms, form=".2f"),
        ]
        for each in costs
    ]
    title = f"Cost of one image of {costs[0].image} px, with latency in ONNX Runtime on this CPU"
    return Table("cost", title, ["Model", "Parameters (M)", "GFLOPs", "Latency (ms)"], rows)
