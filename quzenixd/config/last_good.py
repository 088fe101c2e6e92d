"""The copy of the last config that a daemon accepted, so that a typo and a reboot do not stop the jobs."""

import os
from pathlib import Path

from quzenixd.config import rejections
from quzenixd.config.load import Loaded, load
from quzenixd.config.settings import Config
from quzenixd.config.sources import RULES, Sources, exposed
from quzenixd.errors import BadConfig, Exposed
from quzenixd.host.state_folder import StateFolder

FILE_NAME = "last-good-config.json"
DAMAGE = (BadConfig, OSError, ValueError, KeyError, TypeError, AttributeError)  # a damaged copy is no copy


def keep(folder: StateFolder, loaded: Loaded) -> None:
    """Keeps a copy of the files as typed, so references stay references."""
    rejections.forget(folder)
    copy = loaded.sources.dump()
    if folder.read(FILE_NAME) != copy:
        folder.write(FILE_NAME, copy)


def recall(folder: StateFolder) -> Loaded | None:
    """Root does not go by a copy that the service's user, and so any job, could have written."""
    if os.geteuid() == 0 and (exposed(folder.path) or exposed(folder.path / FILE_NAME)):
        return None
    return read(folder)


def of_earlier_release(folder: StateFolder) -> Config | None:
    """Returns the config that was in force before an upgrade. Call this before `keep` replaces it."""
    copy = sources(folder)
    loaded = recall(folder) if copy and copy.rules < RULES else None
    return loaded.config if loaded else None


def read(folder: StateFolder) -> Loaded | None:
    """Loads the last good config whoever wrote it, so the result is only to be looked at."""
    copy = sources(folder)
    try:
        return load(copy, lenient=True) if copy else None
    except DAMAGE:
        return None


def sources(folder: StateFolder) -> Sources | None:
    try:
        copy = folder.read(FILE_NAME)
        return Sources.restore(copy) if copy else None
    except DAMAGE:
        return None


def load_or_recall(path: Path, folder: StateFolder, *, roots_only: bool = False) -> tuple[Loaded, BadConfig | None]:
    """Loads a config for the verbs that should work while the file is broken.

    With no copy, they go by a file that can run although it is refused. Otherwise this raises BadConfig.
    """
    try:
        from_file = load(Sources(path), lenient=True)
        if roots_only and (problems := from_file.sources.writable_by_others()):
            raise Exposed(*problems)
    except BadConfig as error:
        if (loaded := recall(folder)) is None:
            raise
        return loaded, error
    if from_file.tolerated:
        return recall(folder) or from_file, BadConfig(*from_file.tolerated)
    return from_file, None
