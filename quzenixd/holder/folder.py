"""The state folder, or one inside it. No link is followed, since root may be working in another user's folder."""

import errno
import os
from contextlib import suppress
from typing import Self

_Path = str | os.PathLike[str]
_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class Folder:
    """A Folder works through an open descriptor, and its methods raise OSError."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def at(cls, path: _Path) -> Self:
        return cls(os.open(path, _AS_FOLDER))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def child(self, name: str, *below: str, create: bool = False) -> "Folder":
        try:
            child = self._open_child(name)
        except FileNotFoundError:
            if not create:
                raise
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=self.descriptor)
                self._give_to_owner(name)
            child = self._open_child(name)
        if not below:
            return child
        with child:
            return child.child(*below, create=create)

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)

    def status(self, name: str) -> os.stat_result:
        return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)

    def open(self, name: str, flags: int = os.O_RDONLY, *, only_link: bool = False) -> int:
        """Opens a file in the folder.

        `only_link` refuses a file that has another name too, which root must not be led to write to.
        """
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self.descriptor)
        try:
            if only_link and self._is_anothers() and os.fstat(descriptor).st_nlink > 1:
                raise OSError(errno.EMLINK, "it has another name too")
            if flags & os.O_CREAT and self._is_anothers():
                self._give_file_to_owner(descriptor)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    def open_or_create(self, name: str) -> int:
        """Opens the file to read and write, and creates it if it is missing."""
        return self.open(name, os.O_RDWR | os.O_CREAT, only_link=True)

    def create(self, name: str) -> int:
        self.remove(name)
        return self.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)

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
        """Writes a file so that a reader sees all of it or none. If `durable`, that holds through a power cut too."""
        draft = f"{name}.{os.getpid()}"  # wrapped commands can start together
        try:
            with os.fdopen(self.create(draft), "wb") as file:
                file.write(data)
            if durable:
                replace_durably(draft, name, self.descriptor)
            else:
                os.rename(draft, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        except OSError:
            self.remove(draft)
            raise

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self.descriptor)

    def erase(self, name: str) -> int:
        """Removes a file, and frees its room even if somebody has it open. Returns its size."""
        descriptor = self.open(name, os.O_WRONLY)
        try:
            os.unlink(name, dir_fd=self.descriptor)
            status = os.fstat(descriptor)
            if not status.st_nlink:
                os.ftruncate(descriptor, 0)
            return status.st_size
        finally:
            os.close(descriptor)

    def is_reachable(self) -> bool:
        """Returns whether a path still leads to the folder.

        None does once it is deleted, or its file system is unmounted.
        """
        try:
            path = os.readlink(f"/proc/self/fd/{self.descriptor}")
            return os.path.samestat(os.stat(path), os.fstat(self.descriptor))
        except OSError as error:
            return error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE)

    def remove_child(self, name: str) -> None:
        """Removes a subfolder with its files."""
        with suppress(FileNotFoundError):
            with self.child(name) as child:
                for file in child.names():
                    child.remove(file)
            os.rmdir(name, dir_fd=self.descriptor)

    def _open_child(self, name: str) -> "Folder":
        return Folder(os.open(name, _AS_FOLDER | os.O_NOFOLLOW, dir_fd=self.descriptor))

    def _is_anothers(self) -> bool:
        """Returns whether root is working in another user's folder."""
        return os.geteuid() == 0 and os.fstat(self.descriptor).st_uid != 0

    def _give_to_owner(self, name: str) -> None:
        """What root creates belongs to the folder's owner."""
        if not self._is_anothers():
            return
        descriptor = self.open(name)
        try:
            self._give_file_to_owner(descriptor)
        finally:
            os.close(descriptor)

    def _give_file_to_owner(self, descriptor: int) -> None:
        """Changes the owner by descriptor, so that nobody can swap in a link to another file meanwhile."""
        if os.fstat(descriptor).st_nlink == 1 or os.path.isdir(f"/proc/self/fd/{descriptor}"):
            folder = os.fstat(self.descriptor)
            os.fchown(descriptor, folder.st_uid, folder.st_gid)


def replace_durably(draft: _Path, target: _Path, folder: int | None = None) -> None:
    """Replaces the target so that a power cut leaves the old file or the new, whole.

    Relative paths start at the descriptor `folder`.
    """
    _flush(draft, folder)
    os.rename(draft, target, src_dir_fd=folder, dst_dir_fd=folder)
    with suppress(PermissionError):  # a folder that takes files, and may not be read
        _flush(os.path.dirname(target) or ".", folder)


def _flush(path: _Path, folder: int | None) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK, dir_fd=folder)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
