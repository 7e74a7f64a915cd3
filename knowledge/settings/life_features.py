"""The names of the life features: what a cycle brings from the earlier cycles of its life."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from features.lives.history import KINDS
from knowledge.settings.sections import Column

AGE = "age"
CYCLES_LEFT = "cycles_left"
LIFE_COLUMNS = ("life", AGE, CYCLES_LEFT, f"{CYCLES_LEFT}_low", f"{CYCLES_LEFT}_high")
"""The columns that a diagnosis gains in a study with lives."""


@dataclass(frozen=True)
class LifeFeature:
    """The age, or an input's smoothed value, rise or trend."""

    kind: str
    source: str | None
    """The input; None for the age."""
    unit: str

    @property
    def meaning(self) -> str:
        """What it is, for someone who meets its name in a rule."""
        return {
            AGE: "the cycle's number in its life",
            "smoothed": f"the mean of {self.source} over the last cycles",
            "rise": f"how far {self.source} has risen since the life began",
            "trend": f"how much {self.source} has lately changed per cycle",
        }[self.kind]


def life_features(measured: Mapping[str, Column], taken: Collection[str]) -> dict[str, LifeFeature]:
    """By name: the age, and three features for each measured input. No name is one of `taken`."""
    features: dict[str, LifeFeature] = {}

    def add(stem: str, ending: str, feature: LifeFeature) -> None:
        while stem + ending in taken or stem + ending in features:
            stem += "_in_life"
        features[stem + ending] = feature

    add(AGE, "", LifeFeature(AGE, None, "cycles"))
    for name, column in measured.items():
        stem, unit = name, column.unit
        is_bracketed = name.endswith("]") and "[" in name
        if is_bracketed:
            stem, _, unit = name[:-1].rpartition("[")
        for kind in KINDS:
            own_unit = f"{unit}/cycle" if unit and kind == "trend" else unit
            ending = f" [{own_unit}]" if is_bracketed else ""
            add(f"{stem.rstrip()}_{kind}", ending, LifeFeature(kind, name, own_unit))
    return features
