"""A region's holidays, whose dates may be known only up to some year."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta

NOTICE = timedelta(days=31)  # before the dates end

NamedDays = Mapping[date, str]


@dataclass(frozen=True)
class Holidays:
    region: str  # with the categories that were added, if any
    of_year: Callable[[int], NamedDays] = field(compare=False, repr=False)  # empty if they are not known
    left_out: Callable[[int], Mapping[str, NamedDays]] = field(compare=False, repr=False)  # by category

    def unknown_year(self, today: date) -> int | None:
        """Returns the year without dates that has begun, or begins within the time of notice."""
        return next((year for year in (today.year, (today + NOTICE).year) if not self.of_year(year)), None)
