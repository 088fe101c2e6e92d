"""Says why a text file holds a NUL."""

_SAMPLE_BYTES = 200


def explain(data: bytes) -> tuple[int, str]:
    """Returns the line of the first NUL character, and what to do about it."""
    line = data.count(b"\n", 0, data.find(b"\0")) + 1
    sample = data[:_SAMPLE_BYTES]
    # In UTF-16, every other byte of Latin text is a NUL.
    halves = (sample[0::2], sample[1::2])
    if sample.strip(b"\0") and b"\0\0\0\0" not in sample and any(2 * half.count(0) > len(half) for half in halves):
        return line, "this is not UTF-8 text (UTF-16, perhaps): save it as UTF-8"
    return line, "it holds a NUL character, which a crash or a full disk can leave: remove it, and see what is missing"
