"""A file that has no name and needs no disk."""

import os

_CLOSE_ON_EXEC = 1


def open_memory_file(label: str) -> int:
    """Returns its descriptor. A Python that was built for an old C library, as conda's is, lacks os.memfd_create."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create(label)
    import ctypes  # only now, since it would make every holder larger

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(label.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
