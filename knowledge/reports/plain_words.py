"""The operator's words: what to do at each verdict, and plain names in place of `vib_entropy_1875_2500`."""

import re
from collections.abc import Mapping

from features.recordings import Recipe
from features.recordings.presets import PRESETS
from knowledge.base.wording import exact
from knowledge.settings.schema import AGE, Settings

WHAT_TO_DO = {
    "ok": "Carry on.",
    "check": "Measure this part before it goes on.",
    "stop": "Stop the machine, and set this part aside.",
    "error": "Measure this part, and have the logger looked at.",
}
"""By verdict, where the expert has given no instruction."""
_STATISTICS = {
    "mean": "mean {}",
    "median": "middle value of {}",
    "mode": "commonest value of {}",
    "min": "lowest {}",
    "max": "highest {}",
    "start": "first value of {}",
    "end": "last value of {}",
    "std": "unsteadiness of {}",
    "cv": "relative unsteadiness of {}",
    "skewness": "lopsidedness of {}",
    "kurtosis": "spikiness of {}",
    "band_power": "strength of {}",
    "band_mean": "level of {}",
    "packet_entropy": "activity of {}",
    "packet_kurtosis": "spikiness of {}",
    "strongest_packet_kurtosis": "spikiness of the strongest part of {}",
}
"""Any other reads like `slope of power`."""
_OF_PRESETS = {
    "Qw": "removal rate",
    "q": "speed ratio",
    "Vw": "removal since dressing",
    "force_ratio": "tangential over normal force",
    "Kz": "cutting ability",
    "Bp": "burn index",
    "sparkout_end_to_fine": "last power over that of fine grinding",
    "sparkout_end_to_peak": "last power over the highest",
}
_FROM_EARLIER_CYCLES = {
    AGE: "wheel's age",
    "smoothed": "recent {}",
    "rise": "rise of {} since dressing",
    "trend": "change per cycle of {}",
    "usual": "usual {}",
    "minus_usual": "{} less its usual value",
    "to_usual": "{} over its usual value",
}


def plain_names(settings: Settings) -> dict[str, str]:
    """By attribute that has one: the expert's `label`, or else words for how it is worked out."""
    labels = {name: column.label for name, column in settings.columns.items() if column.label}
    names = (_from_recordings(settings.recordings) if settings.recordings else {}) | labels
    for name, feature in settings.life_features.items():
        source = feature.source or ""
        names.setdefault(name, _FROM_EARLIER_CYCLES[feature.kind].format(names.get(source, source)))
    for name, (source, is_ratio) in settings.against_expected.items():
        names[name] = f"{names.get(source, source)} {'over' if is_ratio else 'less'} its expected value"
    return names


def in_plain_words(text: str, names: Mapping[str, str]) -> str:
    """A reason or a formula with `plain_names` in place of the attributes' own.

    >>> in_plain_words("burn is severe (R1: Fn 161 N ≥ 130 N)", {"Fn": "grinding force"})
    'burn is severe (R1: grinding force 161 N ≥ 130 N)'
    """
    present = sorted((name for name in names if name in text), key=len, reverse=True)
    # After a number the same letters are a unit, and in backticks a file's column.
    pattern = rf"(?<![\w`])(?<!\d )({'|'.join(map(re.escape, present))})(?!\w)"
    return re.sub(pattern, lambda found: names[found[0]], text) if present else text


def _from_recordings(recipe: Recipe) -> dict[str, str]:
    presets, needs = [PRESETS[name] for name in recipe.presets], recipe.needs(recipe.inputs())
    channels = {name: words for preset in presets for name, words in preset.channels.items()}
    names = {}
    for name, feature in needs.features.items():
        channel = channels.get(feature.channel, feature.channel)
        form = _STATISTICS.get(feature.statistic, feature.statistic + " of {}")
        # `Fn`, the mean of the channel of that name, is just the normal force.
        names[name] = channel if name == feature.channel else form.format(channel)
        for span, unit in ((feature.band, "Hz"), (feature.window, "s"), (feature.points, "samples")):
            names[name] += f" at {exact(span[0])}–{exact(span[1])} {unit}" if span else ""
        if feature.phase and feature.phase in name:
            names[name] += f" in the {feature.phase} phase"
    of_presets = {*needs.formulas, *(name for each in presets for name in each.settings)} - {*recipe.formulas}
    return names | {name: words for name, words in _OF_PRESETS.items() if name in of_presets}
