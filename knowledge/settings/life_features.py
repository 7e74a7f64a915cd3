"""The names of the features that a cycle brings from earlier ones: those of its life, and usual values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from features.lives.history import KINDS
from features.lives.usual import USUAL_KINDS
from knowledge.settings.sections import Column

AGE = "age"
CYCLES_LEFT = "cycles_left"
LIFE_COLUMNS = ("life", AGE, CYCLES_LEFT, f"{CYCLES_LEFT}_low", f"{CYCLES_LEFT}_high")
"""The columns that a diagnosis gains in a study with lives."""


@dataclass(frozen=True)
class LifeFeature:
    """The age; an input's smoothed value, rise or trend; or its usual value, and its distance from that."""

    kind: str
    source: str | None
    """The input; None for the age."""
    unit: str

    @property
    def is_usual(self) -> bool:
        """Whether it comes from the usual value, and so needs no life."""
        return self.kind in USUAL_KINDS

    @property
    def meaning(self) -> str:
        """What it is, for someone who meets its name in a rule."""
        return {
            AGE: "the cycle's number in its life",
            "smoothed": f"the mean of {self.source} over the last cycles",
            "rise": f"how far {self.source} has risen since the life began",
            "trend": f"how much {self.source} has lately changed per cycle",
            "usual": f"the usual value of {self.source}, from the last hundred cycles or so",
            "minus_usual": f"how far {self.source} lies above its usual value",
            "to_usual": f"{self.source} divided by its usual value: 1.2 is 20 % above it",
        }[self.kind]


def life_features(
    measured: Mapping[str, Column], taken: Collection[str], *, has_lives: bool, has_usual: bool
) -> dict[str, LifeFeature]:
    """By name, the features of some measured inputs. No name is one of `taken`."""
    features: dict[str, LifeFeature] = {}

    def add(stem: str, ending: str, feature: LifeFeature) -> None:
        while stem + ending in taken or stem + ending in features:
            stem += "_now" if feature.is_usual else "_in_life"
        features[stem + ending] = feature

    if has_lives:
        add(AGE, "", LifeFeature(AGE, None, "cycles"))
    for name, column in measured.items():
        stem, in_name = _without_unit(name)
        unit = in_name or column.unit
        for kind in KINDS * has_lives + USUAL_KINDS * has_usual:
            own_unit = {"trend": unit and f"{unit}/cycle", "to_usual": ""}.get(kind, unit)
            ending = f" [{own_unit}]" if name != stem and kind != "to_usual" else ""
            add(f"{stem}_{kind}", ending, LifeFeature(kind, name, own_unit))
    return features


def expected_name(name: str, by_ratio: bool) -> str:
    """The attribute for an input's ratio to what the others make one expect, or for its difference from that."""
    stem, unit = _without_unit(name)
    ending = f" [{unit}]" if unit else ""
    return f"{stem}_to_expected" if by_ratio else f"{stem}_minus_expected{ending}"


def _without_unit(name: str) -> tuple[str, str]:
    """`Fn [N]` as `Fn` and `N`."""
    stem, bracket, unit = name[:-1].rpartition("[")
    return (stem.rstrip(), unit) if bracket and name.endswith("]") else (name, "")
