"""Stretches of an output that are small enough to show."""

from collections.abc import Iterator
from typing import NamedTuple

from quzenixd.host.kept_output import Piece
from quzenixd.service.output import AttemptOutput
from quzenixd.text import output as words
from quzenixd.text.safety import printable

_BLOCK_BYTES = 512 << 10
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # of a character in UTF-8
_LONGEST_CHARACTER = 4


class Excerpt(NamedTuple):
    text: str
    start: int
    end: int
    has_earlier: bool
    has_later: bool
    gap_before: str | None  # says what is not kept, right before the text
    gap_after: str | None


def ending_at(output: AttemptOutput, end: int, most: int) -> Excerpt:
    piece = output.kept.read_back(output.kept.last_end(end), most)
    if len(piece.data) == most and piece.offset:
        data = _from_a_whole_line(piece.data)
        piece = Piece(piece.end - len(data), data)
    return _excerpt(output, piece)


def starting_at(output: AttemptOutput, start: int, most: int) -> Excerpt:
    piece = output.kept.read(start, most)
    if not piece.data:
        return ending_at(output, start, most)
    if len(piece.data) == most and piece.end < output.size:
        piece = Piece(piece.offset, _up_to_a_whole_line(piece.data))
    return _excerpt(output, piece)


def whole(output: AttemptOutput) -> Iterator[bytes]:
    """Yields all that is kept, as it was printed, with a line for each gap."""
    offset = 0
    while offset < output.size:
        piece = output.kept.read(offset, _BLOCK_BYTES)
        if not piece.data:
            piece = Piece(output.size, b"")
        if gap := _gap(output, piece.offset - offset):
            yield f"\n{gap}\n".encode() if offset else f"{gap}\n".encode()
        yield piece.data
        offset = piece.end


def _excerpt(output: AttemptOutput, piece: Piece) -> Excerpt:
    earlier_end = output.kept.last_end(piece.offset)
    later = output.kept.read(piece.end, 1)
    later_start = later.offset if later.data else output.size
    return Excerpt(
        text=printable(piece.data.decode(errors="replace")),
        start=piece.offset,
        end=piece.end,
        has_earlier=earlier_end > 0,
        has_later=bool(later.data),
        gap_before=_gap(output, piece.offset - earlier_end),
        gap_after=_gap(output, later_start - piece.end),
    )


def _gap(output: AttemptOutput, missing: int) -> str | None:
    return words.gap(missing, output.other_node) if missing > 0 else None


def _from_a_whole_line(data: bytes) -> bytes:
    """Drops the partial line at the start. A very long line is cut between two characters instead."""
    newline = data.find(b"\n", 0, len(data) // 2)
    if newline >= 0:
        return data[newline + 1 :]
    return data[:_LONGEST_CHARACTER].lstrip(_CONTINUATION_BYTES) + data[_LONGEST_CHARACTER:]


def _up_to_a_whole_line(data: bytes) -> bytes:
    newline = data.rfind(b"\n", len(data) // 2)
    if newline >= 0:
        return data[: newline + 1]
    return data[:-_LONGEST_CHARACTER] + data[-_LONGEST_CHARACTER:].rstrip(_CONTINUATION_BYTES)[:-1]
