"""The sentence that says why a row is flagged, or that it is not."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..calibration.config import CONFIG
from ..data.scaling import compute_quantiles
from ..formatting import format_column_name
from .attribution import Cause

_CONFIG = CONFIG.wording
_SIMILAR_ROW_COUNT = 10


@dataclass(frozen=True)
class Finding:
    """The facts about one row. Values are numbers in the user's units, or the names of levels."""

    cause: Cause
    is_flagged: bool
    rank: float
    values: dict[Hashable, Any]  # of the row's attributes
    usual_values: np.ndarray  # unflagged rows by those attributes
    units: Mapping[Hashable, str]
    group: str | None
    suspect: Hashable | None
    predicted: Any
    interval: tuple[float, float] | None
    other_suspects: dict[Hashable, Any]  # with their predictions
    level_count: int | None  # how often a suspect level occurs, if that is known
    is_misspelled: bool
    episode: str | None = None  # the sentence of the fault or the unusual window that the row lies in

    def describe(self, label: Hashable) -> str:
        """Write the sentence about the row with this label."""
        if isinstance(label, tuple):
            subject = f"Row ({', '.join(map(str, label))})"
        else:
            subject = label if isinstance(label, str) else f"Row {label}"
        scope = "" if self.group is None else f" within group {self.group}"
        if self.cause == Cause.NONE and not self.is_flagged:
            return f"{subject} has no score, since it has no values that can be compared."
        if not self.is_flagged:
            rank = (
                f", though it scores higher than {min(int(100 * self.rank), 99)}% of rows"
                if self.rank >= _CONFIG.high_rank
                else ""
            )
            closest = f" It comes closest to standing out with {self._list_values(self.values)}." if self.values else ""
            return f"{subject} is ordinary{scope}{rank}.{closest}"
        if self.episode is not None:
            return f"{subject} {self._describe_episode()}"
        if not self.values:
            return f"{subject} differs in a column that was constant when fitted."
        summary, details = self._describe_suspect() if self.suspect is not None else self._describe_consistent_row()
        others = _join(
            [
                f"{self._list_values([name])} (predicted: {self._format_estimate(name, value)})"
                for name, value in self.other_suspects.items()
            ]
        )
        return f"{subject} {summary}{scope}: {details}" + (f" Also suspect: {others}." if others else "")

    def _describe_episode(self) -> str:
        if self.cause == Cause.UNUSUAL_WINDOW:
            return f"lies in an unusual period: {self.episode}"
        suspects = {self.suspect: self.predicted, **self.other_suspects} if self.suspect is not None else {}
        readings = [
            f"{self._list_values([name])} (predicted: {self._format_estimate(name, predicted)})"
            for name, predicted in suspects.items()
        ]
        return f"lies in a sensor fault: {self.episode}" + (f" It has {_join(readings)}." if readings else "")

    def _describe_suspect(self) -> tuple[str, str]:
        name, value = self.suspect, self.values[self.suspect]
        title, predicted = format_column_name(name), self._format_estimate(name, self.predicted)
        partners = [other for other in self.values if other != name and other not in self.other_suspects]
        if self.is_misspelled:
            return (
                f"has a doubtful {title}",
                f"{value!r} {self._describe_frequency()}; did you mean {self.predicted!r}?",
            )
        if isinstance(value, str) and not partners:
            return f"has a rare {title}", f"{value!r} {self._describe_frequency()}."
        if self.cause == Cause.BROKEN_RULE:
            details = f"it has {self._list_values([name])}, but {self._list_values(partners)} would give {predicted}."
            return "breaks a rule that other rows obey", details
        if isinstance(value, str):
            return (
                "breaks a relation",
                f"{title} is {value}, but rows with {self._list_values(partners)} are {predicted}.",
            )
        likely = f"about {predicted}" + (f" ({self._format_estimate(name, *self.interval)})" if self.interval else "")
        if partners:
            return (
                "breaks a relation",
                f"it has {self._list_values([name])}, but rows with {self._list_values(partners)} have {likely}.",
            )
        # Without predictors the prediction is the column's median, which is no correction worth offering.
        low, high = self._usual_ranges[name]
        is_informative = self.interval is not None and self.interval[1] - self.interval[0] < 0.7 * (high - low)
        suggestion = f" Its other values suggest {likely}." if is_informative else ""
        return "has one extreme value", f"{self._describe_extreme(name)}.{suggestion}"

    def _describe_consistent_row(self) -> tuple[str, str]:
        if len(self.values) == 1:
            return (
                "is rare but consistent",
                f"{self._describe_extreme(*self.values)}, but no other value contradicts it.",
            )
        clauses = [
            f"{format_column_name(name)} is {direction}"
            for name in self.values
            if (direction := self._find_direction(name, _CONFIG.rare_fraction))
        ]
        if self.cause == Cause.RARE_ROW:
            reason = (
                f"{_join(clauses)}, but no value contradicts the others"
                if clauses
                else "no value contradicts the others"
            )
            return "is rare but consistent", f"few rows come near {self._list_values(self.values)}; {reason}."
        reason = (
            f"{_join(clauses)}, but no single value accounts for it" if clauses else "each value is usual by itself"
        )
        return (
            f"is odd in the combination of {self._list_values(self.values)}",
            f"{reason}.{self._describe_similar_rows()}",
        )

    def _describe_similar_rows(self) -> str:
        """Name the attribute in which the row is farthest from the rows that resemble it in the others, if any."""
        usual = self.usual_values[~np.isnan(self.usual_values).any(axis=1)]
        if len(usual) < 3 * _SIMILAR_ROW_COUNT or any(isinstance(value, str) for value in self.values.values()):
            return ""
        spreads = np.array([high - low or 1 for low, high in self._usual_ranges.values()])
        differences = ((usual - list(self.values.values())) / spreads).clip(-1e9, 1e9)
        max_gap, sentence = 0.0, ""
        for index, name in enumerate(self.values):
            distances = np.square(np.delete(differences, index, axis=1)).sum(axis=1)
            max_distance = np.partition(distances, _SIMILAR_ROW_COUNT - 1)[_SIMILAR_ROW_COUNT - 1]
            low, high = compute_quantiles(usual[distances <= max_distance, index, None], [0.1, 0.9])[:, 0]
            # Rows that are themselves far from it do not resemble it.
            gap = max(low - self.values[name], self.values[name] - high) / spreads[index] - np.sqrt(max_distance)
            if gap > max_gap:
                others = _join([format_column_name(other) for other in self.values if other != name])
                usual_range = f"{format_column_name(name)} = {self._format(name, low, high)}"
                max_gap, sentence = gap, f" Rows with similar {others} mostly have {usual_range}."
        return sentence

    def _describe_extreme(self, name: Hashable) -> str:
        if isinstance(self.values[name], str):
            return f"{self._list_values([name])} is uncommon"
        direction = self._find_direction(name, _CONFIG.interior_fraction)
        if direction is None:
            return f"{self._list_values([name])} lies where hardly any other value does"
        usual_range = self._format(name, *self._usual_ranges[name])
        return f"{self._list_values([name])} is unusually {direction} (most rows have {usual_range})"

    def _describe_frequency(self) -> str:
        if self.level_count is None:
            return "is rare"
        return "occurs once" if self.level_count <= 1 else f"occurs {self.level_count} times"

    def _find_direction(self, name: Hashable, max_fraction: float) -> str | None:
        """Return "high" or "low" if at most `max_fraction` of the usual values lie as far out."""
        value, usual = self.values[name], self.usual_values[:, list(self.values).index(name)]
        if isinstance(value, str):
            return None
        above_count, below_count = np.count_nonzero(usual >= value), np.count_nonzero(usual <= value)
        if min(above_count, below_count) > max_fraction * np.count_nonzero(~np.isnan(usual)):
            return None
        return "high" if above_count < below_count else "low"

    @cached_property
    def _usual_ranges(self) -> dict[Hashable, list[float]]:
        return dict(
            zip(
                self.values, compute_quantiles(self.usual_values, list(_CONFIG.usual_quantiles)).T.tolist(), strict=True
            )
        )

    def _list_values(self, names: Iterable[Hashable]) -> str:
        return _join([f"{format_column_name(name)} = {self._format(name, self.values[name])}" for name in names])

    def _format_estimate(self, name: Hashable, *bounds: Any) -> str:
        """Format a prediction with no more decimals than its interval warrants."""
        low, high = self.interval if self.interval and name == self.suspect else self._usual_ranges[name]
        if isinstance(bounds[0], str) or not 0 < high - low < np.inf:
            return self._format(name, *bounds)
        decimal_count = 1 - int(np.floor(np.log10(high - low)))
        return self._format(name, *(round(bound, decimal_count) + 0.0 for bound in bounds))

    def _format(self, name: Hashable, *bounds: Any) -> str:
        """Format a level, a number or a range, with the unit."""
        if isinstance(bounds[0], str):
            return bounds[0]
        low, high = self._usual_ranges[name]
        numbers = " to ".join(dict.fromkeys(_format_number(bound, high - low) for bound in bounds))
        unit = self.units.get(name, "")
        return numbers if unit in ("", "1", "unitless") else f"{numbers} {unit}"


def _format_number(value: float, spread: float) -> str:
    """Show enough digits to resolve the spread: an air pressure of 97.91 kPa needs more than a wind speed."""
    resolving_digits = int(np.log10(abs(value) / spread)) + 3 if spread > 0 and 0 < abs(value) < 1e300 else 0
    digits = max(3, len(f"{abs(value):.0f}") + 1, resolving_digits)
    text = np.format_float_positional(value, digits, fractional=False, trim="-")
    return text if len(text) < 16 else f"{value:.6g}"


def _join(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
