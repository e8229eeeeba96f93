"""The protocol of Zheng et al. (2025): wear stages from one scalogram for each channel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from judder.data import Dataset
from judder.data.stages import find_stages
from judder.papers.protocol import Budget, Case, Trial, Variant, baselines
from judder.papers.trials import asset_folds, plan_for, read
from judder.transforms.frontend import MIN_WINDOW

_SMALL = {
    "widths": [32, 48, 64, 64],
    "depths": [1, 1, 1, 1],
    "heads": [1, 2, 2, 2],
    "expansions": [4, 4, 4, 4],
    # The paper's ratios would pool these small maps to a single token.
    "pool_ratios": [[3, 4, 5, 8], [2, 3, 4, 8], [1, 2, 3, 4], [1, 2]],
    "pre_norm": True,
    "position_std": 0.3,
}
BUDGETS = {
    "paper": Budget(224, 100, None, 64, {}, 2e-4, 2e-4, seeds=3, baseline_seeds=3, scored=None),
    "small": Budget(
        64,
        4,
        40,
        16,
        _SMALL,
        5e-4,
        1e-4,
        seeds=3,
        baseline_seeds=1,
        scored=600,
        warmup_steps=10,
        normalised_rate=1e-3,
    ),
    "quick": Budget(32, 2, 10, 16, _SMALL, 1e-3, 1e-4, seeds=1, baseline_seeds=1, scored=100),
}

P2VIT = Variant("p2vit", "P2ViT", "p2vit-paper")
UNPOOLED = Variant("p2vit-no-pooling", "No pyramid pooling", "p2vit-paper", {"pool_ratios": None})
POINTWISE = Variant("p2vit-no-depthwise", "No depthwise FFN", "p2vit-paper", {"depthwise": False})
COMPARED = [
    *baselines(
        alexnet="AlexNet",
        vgg="VGG-16",
        googlenet="GoogLeNet",
        resnet="ResNet-34",
        mobilenet="MobileNet v1",
        shufflenet="ShuffleNet v2",
        vit_b16="ViT-B/16",
    ),
    P2VIT,
    *baselines(svm="SVM", forest="Forest"),
]
COSTED = VARIANTS = [*COMPARED, UNPOOLED, POINTWISE]

# The paper's pictures drop amplitude and part the channels. The second case keeps both.
PICTURES, LEVELS = "wear", "wear, amplitude kept"
_WINDOW, _LEAST_WINDOWS = 5000, 8
_PHM_ASSETS, _PHM_CHANNELS = {"c1", "c4", "c6"}, 7


def cases(data: Mapping[str, Dataset], notes: list[str], *, quick: bool) -> list[Case]:
    if "wear" not in data:
        return []
    cuts = data["wear"]
    if not cuts.labels:
        stages = find_stages(cuts, "em")
        cuts = stages.label(cuts)
        notes.append(stages.describe())
    if {cut.asset for cut in cuts} <= _PHM_ASSETS and not cuts.entries[0].metadata.channel:
        names = [channel.name for channel in cuts.entries[0].source().channels]
        if len(names) == _PHM_CHANNELS:  # the paper leaves out the last, acoustic emission
            cuts = Dataset(cuts, channel=names[:-1])
    else:
        notes.append("The reported figures are for PHM2010, so they do not compare with these.")
    case = Case(PICTURES, cuts.entries, shares=(0.09, 0.1), by_channel=True)
    notes.append("ShuffleNet v2 stands in for v1. The SVM and the forest are not in the paper.")
    return [case, replace(case, name=LEVELS, by_channel=False)]


def trials(found: Sequence[Case], budget: Budget, variant: Variant, seed: int) -> Iterator[Trial]:
    for case in found[: 1 if variant.large else None]:
        # The paper's split leaks through the many windows of one cut, so short cuts keep several.
        usual = median(item.stored.length for item in read(case)[0].items)
        window = min(_WINDOW, max(int(usual) // _LEAST_WINDOWS, MIN_WINDOW))
        trial = Trial("p2vit", variant, case, budget, window, seed, pictures=case.name == PICTURES)
        yield trial
        for fold in range(len(asset_folds(plan_for(trial), seed))):
            yield replace(trial, fold=fold)
