"""How an operator on this machine calls this installation."""

import shlex
import shutil
import sys
from pathlib import Path

from quzenixd.host.state_folder import DEFAULT_FOLDER, StateFolder


def as_typed(arguments: str, folder: StateFolder) -> str:
    """Returns a command line that works from any folder."""
    ours, on_path = Path(sys.executable).with_name("quzenixd"), shutil.which("quzenixd")
    if not ours.exists():
        program = shlex.join([sys.executable, "-m", "quzenixd"])
    elif on_path and ours.samefile(on_path) and Path(on_path).parent != ours.parent:
        program = "quzenixd"  # a link in a folder that everyone has on the path
    else:
        program = shlex.quote(str(ours))
    sudo = "sudo " if folder.path == DEFAULT_FOLDER else ""
    return f"{sudo}{program} {arguments}"
