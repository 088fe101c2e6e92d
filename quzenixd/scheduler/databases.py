"""Picks the database for a config."""

import os
from functools import partial

from quzenixd.config.settings import Config
from quzenixd.errors import Misconfigured
from quzenixd.host.state_folder import StateFolder
from quzenixd.host.witness import Witness
from quzenixd.store.database import Database
from quzenixd.store.sqlite import empty_database, sqlite_database


def open_database(config: Config, folder: StateFolder, *, create: bool = True) -> Database:
    if config.database == "":
        raise Misconfigured("the database's URL holds a secret that is not available here: `quzenixd check` names it")
    if config.database:
        from quzenixd.store.postgres import postgres_database

        return postgres_database(config.database, config.lock_timeout_seconds, partial(Witness, folder))
    if not create and not folder.database.exists():
        return empty_database()
    return sqlite_database(folder.database, lambda: os.close(folder.open(folder.database.name)), Witness(folder))
