"""Holding new cycles against what is normal: which values are in doubt, and what was expected instead."""

from dataclasses import dataclass

import numpy as np

from features.signals.shape import Curve
from knowledge.base.files import digest
from knowledge.base.wording import brief, listed
from knowledge.policy.findings import briefs
from knowledge.policy.inputs import InputValues, ModelInputs
from knowledge.policy.lives.past import Doubts
from knowledge.policy.normal import Relations

MOST_NAMED = 3
_SIDES = np.array([" is too low", " is too high"], dtype=object)
_BLOCK = 1024
"""So many cycles are held against the bands at once, so that their values stay in the processor's cache."""
_AS_A_WHOLE = 3
"""A cycle is unusual as a whole if so many sensors are in doubt."""


@dataclass(frozen=True)
class CurveInBand:
    """A cycle's signal with the band that it should keep within, ready to draw."""

    channel: str
    unit: str
    seconds: np.ndarray
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    worst: int
    """The point at which the curve lies furthest out, or nearest to an edge."""

    @property
    def has_left(self) -> bool:
        """Whether the curve has left the band."""
        return not self.low[self.worst] <= self.values[self.worst] <= self.high[self.worst]

    @property
    def text(self) -> str:
        """Where it has left the band."""
        point, unit = np.array([self.values, self.low, self.high])[:, [self.worst]], f" {self.unit}".rstrip()
        value, low, high = (_told_apart(each, *point)[0] for each in point)
        place = f"{self.channel} leaves its band at {brief(self.seconds[self.worst], 3)} s"
        return f"{place}: {value}{unit}; expected {low} to {high}{unit}"


class NormalModel:
    """What is normal, ready for new cycles. Arrays by band are in the order of `bands`."""

    def __init__(self, inputs: ModelInputs) -> None:
        policy, settings, names = inputs.policy, inputs.settings, inputs.names
        self.learned, self.bands, self.inputs = policy.normal, policy.bands, inputs
        self.low, self.high = np.array([(band.low, band.high) for band in self.bands]).reshape(-1, 2).T
        self._of_persons = np.array([bool(band.rule) for band in self.bands], bool)

        meanings = [settings.against_expected.get(band.attribute) for band in self.bands]
        own = [each[0] if each else band.attribute for band, each in zip(self.bands, meanings, strict=True)]
        self._columns = np.array(inputs.columns(own), int)
        self.sources = inputs.sources[self._columns]
        """For each band, the column of the input that it is about."""
        subjects = list(dict.fromkeys(each[0] for each in meanings if each))
        self._relations = Relations({name: self.learned.relations[name] for name in subjects}, names)
        self._subjects = np.array(inputs.columns(subjects), int)
        self._related = np.flatnonzero([bool(each) for each in meanings])
        """The bands of relations. The next two have an entry for each of these."""
        self._relation_of = np.array([subjects.index(each[0]) for each in meanings if each], int)
        self._is_ratio = np.array([each[1] for each in meanings if each], bool)

        watched = self.learned.sensors
        tested = (each.name for page in policy.pages.values() for each in page.attributes)
        self._is_tested = np.isin(names, [source for name in tested for source in settings.sources_of(name)])
        self._is_expected = np.isin(names, list(watched.keys() - set(self.learned.often_missing)))
        self._is_expected |= inputs.required & np.isin(names, inputs.read_names)
        self._is_vital = np.array([each.vital for each in policy.inputs], bool)
        self._sensors = np.unique([watched.get(name, name) for name in names], return_inverse=True)[1]

        measured = [name for name in watched if name in settings.sensors and name in self.learned.learned]
        self.measured = inputs.columns(measured)
        """The columns whose repeats are counted."""
        self.most_repeats = [float(self.learned.longest_repeats.get(n, np.inf)) for n in (*measured, "")]
        keyed = measured, self.learned.bands
        self.repeats_key, self.key = (digest(repr(each).encode())[:8] for each in keyed)
        """What a state remembers of other inputs, or of other learned bands, no longer applies."""

        places = {band.attribute: place for place, band in enumerate(self.learned.bands)}
        raw = {name for name in subjects if not self.learned.relations[name].raw}
        self.movable = {
            index: places[band.attribute]
            for index, (band, meaning) in enumerate(zip(self.bands, meanings, strict=True))
            if not band.rule and band.attribute in places
            if (meaning[0] in raw if meaning else band.attribute in settings.inputs)
        }
        """The learned bands that follow no usual value by themselves, each with its place among the learned."""
        in_use = inputs.required[self.sources] & (not self.learned.is_alone)
        self.vouching = [index for index in self.movable if meanings[index] and in_use[index]]
        """The learned bands on the raw relations of the inputs that models use."""
        middles = {name: float(is_ratio) for name, (_, is_ratio) in settings.against_expected.items()}
        middles |= {each.name: np.nanmedian(each.quantiles) for each in policy.inputs if each.name in places}
        self.middles = np.array([middles[name] for name in places])

    def banded(self, values: np.ndarray) -> np.ndarray:
        """Cycles × bands: the value of each band's attribute."""
        banded = values[:, self._columns]
        if not len(self._subjects):
            return banded
        with np.errstate(all="ignore"):
            own, estimates = banded[:, self._related], self._relations.estimates(values)[:, self._relation_of]
            banded[:, self._related] = np.where(self._is_ratio, own / estimates, own - estimates)
        return banded

    def examine(
        self, values: np.ndarray, shifts: np.ndarray | None = None, *, what_if: bool = False
    ) -> Doubts:
        """The doubts that lie in each cycle by itself. With `what_if`, its values need not fit each other."""
        outside = np.empty((len(values), len(self.bands)), bool, order="F")
        for rows in (slice(start, start + _BLOCK) for start in range(0, len(values), _BLOCK)):
            banded = self.banded(values[rows])
            banded = banded if shifts is None else banded - shifts[rows]
            outside[rows] = (banded < self.low) | (banded > self.high)
        suspects = np.isnan(values) & self._is_expected
        for column, seen in self.inputs.seen.items():
            own = values[:, column]
            suspects[:, column] |= (seen[:, None] != own).all(axis=0) & ~np.isnan(own)
        if what_if:
            outside[:, self._related] = False
        if outside.any():
            odd = np.flatnonzero(outside.any(axis=1))
            outside[odd], blamed = self._blamed(outside[odd], values[odd])
            suspects[odd] |= blamed
        return Doubts(outside, suspects, shifts)

    def _blamed(self, outside: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the broken relations, only those of the inputs at fault are told. Gives these bands, and the inputs."""
        broken, told = outside[:, self._related], outside.copy()
        told[:, self._related] = False
        blamed = _any_by(told, self.sources, len(self.inputs.names))
        if len(rows := np.flatnonzero(broken.any(axis=1))):
            broken, own_band = broken[rows], blamed[np.ix_(rows, self._subjects)]
            by_relation = _any_by(broken, self._relation_of, len(self._subjects))
            at_fault = self._relations.suspects(values[rows], by_relation, own_band)
            worth_telling = broken & (at_fault & ~own_band)[:, self._relation_of]
            is_silent = ~worth_telling.any(axis=1) & ~told[rows].any(axis=1)
            told_anyway = broken & (is_silent[:, None] | self._of_persons[self._related])
            told[np.ix_(rows, self._related)] = worth_telling | told_anyway
            blamed[np.ix_(rows, self._subjects)] |= at_fault
        return told, blamed

    def weighs_anyway(self, doubts: Doubts, values: np.ndarray) -> np.ndarray:
        """Whether each cycle's doubts withhold ok, with no trying whether a model depends on the inputs in doubt."""
        wrong, in_use = doubts.suspects & ~np.isnan(values), doubts.suspects & self.inputs.required
        weighs = ((wrong | in_use) & self._is_vital).any(axis=1) | (in_use.sum(axis=1) > 1)
        weighs |= _any_by(wrong, self._sensors, len(self._sensors)).sum(axis=1) >= _AS_A_WHOLE
        if doubts.repeats is not None:  # A dead sensor that a rule tests vouches for no other either.
            weighs |= doubts.repeats[:, np.append(self._is_tested, True)].any(axis=1)
        return weighs

    def _expected(self, read: InputValues, rows: np.ndarray, index: int) -> tuple[np.ndarray, ...]:
        """A band in the units of its input, for some cycles: their values, and the least and greatest allowed."""
        band, settings, values = self.bands[index], self.inputs.settings, read.values[rows]
        own, value = self.banded(values)[:, index], values[:, self.sources[index]]
        ends = np.array([[band.low], [band.high]])
        if read.past and read.past.doubts and read.past.doubts.shifts is not None:
            ends = ends + read.past.doubts.shifts[rows, index]
        meaning = settings.against_expected.get(band.attribute) or settings.against_usual(band.attribute)
        if meaning and meaning[1]:
            return value, *np.sort(ends * (value / np.where(own == 0, np.nan, own)), axis=0)
        return value, *(ends + (value - own))

    def words(self, read: InputValues, index: int, rows: np.ndarray) -> np.ndarray | list[str]:
        """For cycles that have left a band: `Fn 122 N is too high; expected 81.4 to 118 N`."""
        inputs, band, column = self.inputs, self.bands[index], self.sources[index]
        name, values, unit = inputs.names[column], read.values[rows], f" {inputs.units[column]}".rstrip()
        own, lows, highs = self._expected(read, rows, index)
        ending = f" ({band.rule})" if band.rule else ""
        if (rows[0], name) in read.curves:
            curves = (self._curve(read, row, name, high) for row, high in zip(rows, highs, strict=True))
            return [curve.text + ending for curve in curves]

        def shown(numbers: np.ndarray) -> np.ndarray:
            return _told_apart(numbers, own, lows, highs)

        if band.rule or band.low == -np.inf or band.high == np.inf:
            allowed = "; the limit is " + shown(np.where(own > highs, highs, lows))
        else:
            allowed = "; expected " + ("" if band.low == band.high else shown(lows) + " to ") + shown(highs)
        fault: np.ndarray | str = (unit + _SIDES)[(own > highs).astype(int)]
        if band.attribute in inputs.settings.against_expected:
            fault = unit + self._misfit(name, values)
        elif band.attribute != name:
            fault = fault + " against its usual " + shown(values[:, inputs.with_usual(name)[1]]) + unit
        texts = f"{name} " + shown(own) + fault + allowed + (unit + ending)
        if band.attribute == name and not band.rule and band.low < band.high:
            where = "outside" if inputs.settings.inputs[name].role == "setting" else "far outside"
            learned = f"{brief(inputs.least[column])} to {inputs.shown(column, inputs.most[column])}"
            ending = f" is {where} the learned {learned}"
            is_wild = (own < inputs.floor[column]) | (own > inputs.ceiling[column])
            texts[is_wild] = f"{name} " + inputs.all_shown(column, own[is_wild], 6) + ending
        return texts

    def _misfit(self, name: str, values: np.ndarray) -> np.ndarray | str:
        """` doesn't fit Ft 59.59 N and end_power 983 W`"""
        inputs, witnesses = self.inputs, self.learned.relations[name].columns[1 : 1 + MOST_NAMED]
        columns = inputs.sources[inputs.columns(witnesses)]
        named = [f"{inputs.names[each]} " + inputs.all_shown(each, values[:, each]) for each in columns]
        form = " doesn't fit " + (listed(["{}"] * len(named)) if named else "the others")
        return np.array(list(map(form.format, *named)), dtype=object) if named else form

    def curves(self, read: InputValues, row: int) -> list[CurveInBand]:
        """Each signal of one recorded cycle whose shape is watched, in the narrowest band that holds for it."""
        limits: dict[str, float] = {}
        for index, column in enumerate(self.sources.tolist() if read.curves else ()):
            if (row, name := self.inputs.names[column]) in read.curves:
                high = self._expected(read, np.array([row]), index)[2][0]
                if high < limits.get(name, np.inf):
                    limits[name] = high
        return [self._curve(read, row, name, limit) for name, limit in limits.items()]

    def _curve(self, read: InputValues, row: int, name: str, limit: float) -> CurveInBand:
        """The curve behind an input that tells a shape, in the band that a limit on that input draws."""
        recipe, baseline = self.inputs.settings.recordings, self.inputs.policy.baseline
        assert recipe is not None and baseline is not None
        curve, channel = Curve.from_text(read.curves[row, name]), recipe.needs([name]).features[name].channel
        part, worst, low, high = baseline.bands[name].edges(curve.values, limit)
        unit = recipe.channels[channel].unit
        return CurveInBand(channel, unit, curve.seconds, curve.values[part], low, high, worst)


def _told_apart(numbers: np.ndarray, values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Numbers with just the digits that it takes to tell each value from its limits, and those from each other."""
    size, beyond = np.fmax(np.abs(numbers), np.abs(values)), np.abs(np.fmax(values - highs, lows - values))
    steps = np.array([size / 300, (highs - lows) / 30, beyond / 2])
    finest = np.where(steps > 1e-12 * size, steps, np.inf).min(axis=0)
    scale = 10.0 ** -np.floor(np.log10(np.where(finest < np.inf, finest, 1.0)))
    return np.array(briefs(np.round(numbers * scale) / scale, 12), dtype=object)


def _any_by(flags: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Rows × `count` groups: whether any of the columns that belong to each group is set."""
    result, (rows, columns) = np.zeros((len(flags), count), bool), np.nonzero(flags)
    result[rows, groups[columns]] = True
    return result
