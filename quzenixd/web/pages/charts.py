"""The geometry of the pages' charts. Positions are percentages, so that a chart fits any width."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from quzenixd.core.calendar.windows import DAY, Stretch
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.service.coming_day import ComingDay
from quzenixd.text.formats import duration, size

_FEWEST_PLACES = 15
_HOUR = 3600
_HOURS_BETWEEN_TICKS = 4
_PLACES_IN_A_STRIP = 20
# Results differ in shape as well as in colour: a failure is tall, a retried success is split.
_SHAPES = {
    "f": '<rect class="failed" x="{}" width="5" height="20" rx="1.5"/>',
    "s": '<rect class="succeeded" x="{}" y="10" width="5" height="10" rx="1.5"/>',
    "r": '<path class="retried" d="M{} 10h5v10h-5zm0-6h5v4h-5z"/>',
    "c": '<rect class="cancelled" x="{}" y="15" width="5" height="5" rx="1.5"/>',
    " ": '<rect class="blank" x="{}" y="18" width="5" height="2"/>',
}
_PLACES = [
    {letter: shape.format(7 * place) for letter, shape in _SHAPES.items()} for place in range(_PLACES_IN_A_STRIP)
]


class Bar(NamedTuple):
    start: float
    size: float
    kind: str


class Chart(NamedTuple):
    title: str
    most: str  # the value of the tallest bar
    bars: list[Bar]
    width: float
    first: float  # when the first bar's attempt started
    last: float


def strip(recent: str) -> Markup:
    """Draws a job's recent results. A template would take ten times as long over a page of jobs."""
    letters = recent[-_PLACES_IN_A_STRIP:].rjust(_PLACES_IN_A_STRIP)
    return Markup("".join([shapes.get(letter, shapes[" "]) for shapes, letter in zip(_PLACES, letters, strict=True)]))


def hours(day: ComingDay) -> list[Bar]:
    tallest = max(day.slots_by_hour) or 1
    return [
        Bar(_in_day(day, day.first_hour + hour * _HOUR), 100 * count / tallest, "coming" if count else "blank")
        for hour, count in enumerate(day.slots_by_hour)
    ]


def ticks(day: ComingDay) -> list[tuple[float, float]]:
    """Returns the ticks' positions with their times."""
    times = [day.first_hour + hour * _HOUR for hour in range(0, 24, _HOURS_BETWEEN_TICKS)]
    return [(_in_day(day, time), time) for time in times]


def band(day: ComingDay, stretch: Stretch, kind: str) -> Bar:
    start = _in_day(day, stretch.since)
    return Bar(start, max(_in_day(day, stretch.until) - start, 1), kind)


def usage(newest_first: Sequence[tuple[str, Attempt]]) -> list[Chart]:
    """Charts each run by its state and its last attempt, oldest on the left. What is never known gets no chart."""
    ended = newest_first[::-1]
    found = [
        _chart("Duration", ended, lambda attempt: attempt.duration, duration),
        _chart("File size", ended, lambda attempt: attempt.file_bytes, lambda value: size(int(value))),
        _chart("Processor time", ended, lambda attempt: attempt.cpu_seconds, duration),
        _chart("Peak memory", ended, lambda attempt: attempt.peak_memory_bytes, lambda value: size(int(value))),
    ]
    return [chart for chart in found if chart]


def columns(chart: Chart) -> Markup:
    """Draws a chart's bars, with a dot below each failure. Like a strip, it would be slow in a template."""
    shapes = []
    for bar in chart.bars:
        height = max(bar.size * 0.86, 2)
        place = f'x="{bar.start:.2f}%" y="{86 - height:.1f}%" width="{chart.width:.2f}%" height="{height:.1f}%"'
        shapes.append(f'<rect class="{bar.kind}" {place} rx="1"/>')
        if bar.kind == "failed":
            shapes.append(f'<circle class="failed" cx="{bar.start + chart.width / 2:.2f}%" cy="95%" r="2"/>')
    return Markup("".join(shapes))


def attempts_of(run: Run, attempts: Sequence[Attempt], now: float) -> list[Bar]:
    """Draws a run's attempts, with the waits between them as gaps."""
    spans: list[tuple[float, float, str]] = [
        (attempt.started_at, attempt.duration, "succeeded" if attempt.outcome == "success" else "failed")
        for attempt in attempts
    ]
    if run.state == "running" and run.started_at:
        spans.append((run.started_at, max(now - run.started_at, 0), "running"))
    elif run.due_at:
        spans.append((run.due_at, 0, "waiting"))
    first = min((at for at, _, _ in spans), default=0)
    whole = max((at + seconds - first for at, seconds, _ in spans), default=0) or 1
    return [Bar(98 * (at - first) / whole, max(98 * seconds / whole, 2), kind) for at, seconds, kind in spans]


def _in_day(day: ComingDay, time: float) -> float:
    return min(100 * (time - day.first_hour) / (DAY + _HOUR), 100)


def _chart(
    title: str,
    ended: Sequence[tuple[str, Attempt]],
    value_of: Callable[[Attempt], float | None],
    words: Callable[[float], str],
) -> Chart | None:
    values = [value_of(attempt) or 0 for _, attempt in ended]
    if not any(values):
        return None
    step, tallest = 100 / max(len(ended), _FEWEST_PLACES), max(values)
    bars = [
        Bar(100 - step * (len(ended) - place), 100 * value / tallest, state)
        for place, (value, (state, _)) in enumerate(zip(values, ended, strict=True))
    ]
    return Chart(title, words(tallest), bars, 0.75 * step, ended[0][1].started_at, ended[-1][1].started_at)
