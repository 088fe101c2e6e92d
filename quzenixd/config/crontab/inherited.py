"""The variables that cron on this machine gives a job, besides those of its crontab."""

import os
import re
from contextlib import suppress
from pathlib import Path

from quzenixd.core import env_file
from quzenixd.execution.environment import ALWAYS_SET

READ_BY_CRON = ("/etc/environment", "/etc/default/locale")  # on Debian, through PAM
USUAL_PATH = "/usr/bin:/bin"
_UNIT_FOLDERS = ("usr/lib/systemd/system", "lib/systemd/system", "etc/systemd/system")  # a later one wins
_START = re.compile(r"^ExecStart=(.*)", re.MULTILINE)
_OPTIONS = re.compile(r"^(?:EXTRA_OPTS|CRONDARGS)=(.*)", re.MULTILINE)
_KEEPS_PATH = re.compile(r"""(?:^|[\s"'])-[a-zA-Z]*P""")


def default_variables(root: Path) -> dict[str, str]:
    """With -P, as on Ubuntu, cron sets no PATH, and a job has that of /etc/environment or of the service."""
    return {} if _inherits_path(root) else {"PATH": USUAL_PATH}


def names(root: Path) -> set[str]:
    found = {*ALWAYS_SET, *(os.environ.keys() & {"TZ"})}
    for path in READ_BY_CRON:
        with suppress(OSError, ValueError):
            found.update(each.name for each in env_file.parse((root / path[1:]).read_bytes()))
    return found


def _inherits_path(root: Path) -> bool:
    units = [root / folder / f"{name}.service" for folder in _UNIT_FOLDERS for name in ("cron", "crond")]
    overrides = sorted(root.glob("etc/systemd/system/cron*.service.d/*.conf"))
    starts = [line for path in (*units, *overrides) for line in _START.findall(_text(path))]
    if not starts:  # cron has been removed already
        return bool(re.search(r"^ID(_LIKE)?=.*ubuntu", _text(root / "etc/os-release"), re.MULTILINE))
    settings = _text(root / "etc/default/cron") + "\n" + _text(root / "etc/sysconfig/crond")
    return any(_KEEPS_PATH.search(line) for line in (starts[-1], *_OPTIONS.findall(settings)))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
