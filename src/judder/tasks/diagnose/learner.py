"""The ``orders`` preset: the built-in diagnoser, taught which of a user's classes shows what."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from judder.data.corpus import Corpus, Item, Part
from judder.data.findings import linked
from judder.data.splits import Leakage, explain
from judder.errors import DataError, listing, naming
from judder.model import Model
from judder.model.builtin import bearing_model
from judder.model.card import FORMAT
from judder.model.graph import softmax
from judder.progress import Update
from judder.tasks.diagnose.card import OrdersCard
from judder.tasks.diagnose.profiles import Calibration, ClassProfile, Specimen, Usual, class_scores
from judder.tasks.diagnose.segments import Segments
from judder.training.calibration import fit_temperature
from judder.training.package import provenance
from judder.transforms.orders import OrderFrontend, check_rate

ORDERS = "orders"

# A class's name is a hint at its condition, which its recordings can overrule.
_NAMES = {
    "healthy": r"h|n",  # besides the classes that are known to be healthy
    "inner": r"inner|innerrace|ir|irf|bpfi",
    "outer": r"outer|outerrace|or|orf|bpfo",
    "ball": r"balls?|rollers?|rolling|element|bf|bsf",
}
_NAME_ODDS = 20  # about what one asset with clear lines weighs
_SIMULATED_ASSETS = 1.5  # how many assets of a class the simulator's word is worth
_LEAST_REACH_DB = 4.0  # one bearing's spectrum moves by up to 3 dB with its load
_MOST_EXAMPLES = 200  # kept of a class
_MOST_UNUSABLE = 0.2  # of the recordings. Past that, the preset is a wrong choice
_FOLDS = 5


def why_not(corpus: Corpus) -> str | None:
    """Why the preset does not suit a corpus, or None if it does."""
    if len(corpus.channels) != 1:
        return (
            f"It reads one channel of vibration, and the data have {listing(corpus.channels)}. "
            "Select one with --channel."
        )
    errors = [(item, _problem(item)) for item in corpus.items]
    refused = [error for _, error in errors if error]
    kept = {item.label for item, error in errors if not error}
    if len(refused) > _MOST_UNUSABLE * len(errors) or kept != set(corpus.labels):
        return refused[0]
    return None


def _problem(item: Item) -> str | None:
    try:
        _checked(item)
    except DataError as error:
        return str(error)
    return None


def _checked(item: Item) -> Item:
    with naming(item.entry.name):
        kinematics, least = (
            item.entry.metadata.machine.kinematics(),
            OrderFrontend().least_revolutions,
        )
    check_rate(item.signal, kinematics)
    if (revolutions := item.duration_s * kinematics.hz) < least:
        raise DataError(
            f"{item.entry.name} holds {revolutions:.2g} revolutions, and fault orders take {least}."
        )
    return item


@dataclass
class OrdersLearner:
    """It trains no network, and reads each recording once however often it is fitted."""

    corpus: Corpus
    healthy: Sequence[str]
    parent: Model | None = None
    preset: str = ORDERS
    _examples: dict[Part, Specimen | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if reason := why_not(self.corpus):
            raise DataError(f"The {ORDERS} preset cannot use these data. {reason}")
        self.corpus.keep(_checked)

    @property
    def window_s(self) -> float:
        slowest = min(item.entry.metadata.rpm or 1 for item in self.corpus.items)
        return 3 * OrderFrontend().least_revolutions * 60 / slowest

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        base = self.parent or bearing_model()
        assert isinstance(base.card, OrdersCard)
        teach = partial(_profiles, simulated=base.card.simulated, healthy=self.healthy)
        # Recordings of one asset, and copies of one signal, are one piece of evidence.
        groups = linked([(p.item.entry.asset or p.item.origin, p.item.origin) for p in parts])
        examples, grouped, notes = [], [], []
        for done, (part, group) in enumerate(zip(parts, groups, strict=True), 1):
            if example := self._specimen(part):
                examples.append(example)
                grouped.append(f"new {group}")
            else:
                notes.append(f"Left out {part.item.entry.name}: it holds no running machine.")
            update(done, len(parts), "")
        labels = sorted({part.item.label for part in parts})
        if missing := set(labels) - {example.label for example in examples}:
            raise DataError(
                f"The {ORDERS} preset finds no running machine in any recording of "
                f"{listing(sorted(missing))}. See judder diagnose for why, or use another --model."
            )
        if blind := self.lineless_faults(parts):
            self.corpus.note(
                f"{ORDERS} reads the lines of bearing faults, and finds none in {listing(blind)}. "
                "On another machine it will miss that, where --model forest may not."
            )
        calibration = _calibrate(examples, grouped, teach, seed)
        for profile in base.card.profiles or ():
            earlier = [each for each in profile.examples if each.label in labels]
            examples += earlier
            grouped += [f"earlier {each.asset}" for each in earlier]
        card = base.card.model_copy(
            update={
                "format": FORMAT,
                "preset": ORDERS,
                "labels": tuple(labels),
                "healthy": tuple(each for each in labels if each in self.healthy),
                "frontend": base.card.frontend.model_copy(
                    update={"channels": self.corpus.channels}
                ),
                "provenance": provenance(parts, seed, self.parent),
                "notes": [*self.corpus.notes, *notes],
                "skipped": list(self.corpus.failures),
                "profiles": teach(examples, grouped, labels),
                "calibration": calibration,
                "usual": Usual.of(examples),
            }
        )
        return Model(card, base.member, base.graph)

    def lineless_faults(self, parts: Sequence[Part]) -> list[str]:
        """The faults, such as unbalance, that mostly show no lines, as another class does too."""
        shares = defaultdict(list)
        for specimen in filter(None, map(self._specimen, parts)):
            shares[specimen.label].append(specimen.symptoms[0])
        lineless = sorted(label for label, each in shares.items() if np.mean(each) > 0.5)
        return [label for label in lineless if label not in self.healthy and lineless[1:]]

    def _specimen(self, part: Part) -> Specimen | None:
        if part not in self._examples:
            base, item = self.parent or bearing_model(), part.item
            assert isinstance(base.card, OrdersCard)
            kinematics = item.entry.metadata.machine.kinematics()
            segments = base.card.frontend.segments(part.signal(), kinematics)
            seen = Segments.of(base.graph, segments, kinematics)
            found = seen.specimen(seen.read, item.label, item.entry.asset) if seen.read else None
            self._examples[part] = found
        return self._examples[part]


def _profiles(
    examples: Sequence[Specimen],
    groups: Sequence[str],
    labels: Sequence[str],
    simulated: Mapping[str, Sequence[float]],
    healthy: Sequence[str],
) -> list[ClassProfile]:
    taught = np.array(list(simulated.values())) + 1e-3
    taught[1:, 1:] += 0.05  # any fault is more like another fault than like none
    by_label: defaultdict[str, defaultdict[str, list[Specimen]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for example, group in zip(examples, groups, strict=True):
        by_label[example.label][group].append(example)
    profiles = []
    for label in labels:
        assets = list(by_label[label].values())
        shown = np.array([np.mean([each.symptoms for each in asset], axis=0) for asset in assets])
        # Bayes' rule gives the simulated condition that the class is, and so its prior symptoms.
        words = re.findall(r"[a-z]+", label.casefold())
        named = [any(re.fullmatch(_NAMES[name], word) for word in words) for name in simulated]
        named[0] |= label in healthy
        odds = np.log(shown @ taught.T).sum(axis=0) + np.log(_NAME_ODDS) * np.array(named)
        belief = softmax(odds)
        symptoms = shown.sum(axis=0) + _SIMULATED_ASSETS * belief @ taught
        kept = [each for asset in assets for each in asset]
        profile = ClassProfile(
            symptoms=(symptoms / symptoms.sum()).tolist(),
            sound=bool(belief[0] > 0.5),
            reach_db=_LEAST_REACH_DB,
            examples=kept[:: -(-len(kept) // _MOST_EXAMPLES)],
        )
        profiles.append(profile.model_copy(update={"reach_db": _reach_db(profile)}))
    return profiles


def _reach_db(profile: ClassProfile) -> float:
    """Somewhat more than most of a class's assets lie from the nearest other one."""
    assets = np.array([each.asset or str(n) for n, each in enumerate(profile.examples)])
    nearest = [
        profile.distances_db(example)[assets != asset].min(initial=np.inf)
        for example, asset in zip(profile.examples, assets, strict=True)
    ]
    known = [distance for distance in nearest if distance < np.inf] or [0]
    return max(_LEAST_REACH_DB, round(1.2 * float(np.quantile(known, 0.9)), 1))


def _calibrate(
    examples: Sequence[Specimen],
    groups: Sequence[str],
    teach: Callable[..., list[ClassProfile]],
    seed: int,
) -> Calibration | None:
    """Hold out each asset in turn, of the classes that have more than one."""
    labels = sorted({example.label for example in examples})
    owners = dict(zip(groups, (example.label for example in examples), strict=True))
    counts = Counter(owners.values())
    shuffled = np.random.default_rng(seed).permutation(list(owners)).tolist()
    spare = sorted(
        (group for group in shuffled if counts[owners[group]] > 1), key=owners.__getitem__
    )
    folds = {group: place % _FOLDS for place, group in enumerate(spare)}
    scores, held, held_groups = [], [], []
    for fold in sorted(set(folds.values())):
        out = [n for n, group in enumerate(groups) if folds.get(group) == fold]
        rest = [n for n, group in enumerate(groups) if folds.get(group) != fold]
        if {examples[n].label for n in rest} == set(labels):
            profiles = teach([examples[n] for n in rest], [groups[n] for n in rest], labels)
            scores += [class_scores(profiles, examples[n]) for n in out]
            held += [examples[n] for n in out]
            held_groups += [groups[n] for n in out]
    if not held:
        return None
    truth = [labels.index(example.label) for example in held]
    split, meaning = explain(
        ((e.label, Leakage.UNSEEN_ASSET if e.asset else Leakage.UNKNOWN_ASSET) for e in held),
        labels,
    )
    return Calibration(
        temperature=fit_temperature(scores, truth, held_groups),
        accuracy=float(np.mean(np.argmax(scores, axis=1) == truth)),
        split=split,
        meaning=meaning,
    )
