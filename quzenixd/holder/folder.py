"""A folder inside the state folder. No link is followed, since root may be working in another user's folder."""

import os
from contextlib import suppress
from typing import Self

_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class Folder:
    """Its methods raise OSError."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def at(cls, path: "str | os.PathLike[str]") -> Self:
        return cls(os.open(path, _AS_FOLDER))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def child(self, name: str, *below: str, create: bool = False) -> "Folder":
        if create:
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=self.descriptor)
                self._give_to_owner(name)
        child = Folder(os.open(name, _AS_FOLDER | os.O_NOFOLLOW, dir_fd=self.descriptor))
        if not below:
            return child
        with child:
            return child.child(*below, create=create)

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)

    def status(self, name: str) -> os.stat_result:
        return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self.descriptor)

    def create(self, name: str) -> int:
        self.remove(name)
        descriptor = self.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        self._give_to_owner(name)
        return descriptor

    def make_fifo(self, name: str) -> None:
        os.mkfifo(name, 0o600, dir_fd=self.descriptor)
        self._give_to_owner(name)

    def read(self, name: str, most: int, offset: int = 0) -> bytes:
        descriptor = self.open(name)
        try:
            return os.pread(descriptor, most, offset)
        finally:
            os.close(descriptor)

    def write(self, name: str, data: bytes, *, durable: bool = False) -> None:
        """A reader sees all of it or none. If `durable`, that holds through a power cut too."""
        with os.fdopen(self.create("draft"), "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.rename("draft", name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        if durable:
            os.fsync(self.descriptor)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self.descriptor)

    def remove_child(self, name: str) -> None:
        """With its files."""
        with suppress(FileNotFoundError):
            with self.child(name) as child:
                for file in child.names():
                    child.remove(file)
            os.rmdir(name, dir_fd=self.descriptor)

    def _give_to_owner(self, name: str) -> None:
        """What root creates belongs to the folder's owner."""
        folder = os.fstat(self.descriptor)
        if os.geteuid() != 0 or folder.st_uid == 0:
            return
        descriptor = self.open(name)  # by descriptor, so that nobody can swap in a link to another file meanwhile
        try:
            status = os.fstat(descriptor)
            if status.st_nlink == 1 or os.path.isdir(f"/proc/self/fd/{descriptor}"):
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
        finally:
            os.close(descriptor)
