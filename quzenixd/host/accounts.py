"""The users that commands run as."""

import pwd
import re

_NO_GROUP = 65534
_NO_USER = 2**32 - 1  # to the kernel this means "stay who you are"


def find(user: str) -> pwd.struct_passwd:
    """Finds a user by name, or else by number, or raises KeyError.

    A number needs no entry, as in a container. Its group is then nogroup, so that it gains no other user's files.
    """
    try:
        return pwd.getpwnam(user)
    except KeyError:
        if not re.fullmatch("[0-9]{1,10}", user) or int(user) >= _NO_USER:
            raise
    try:
        return pwd.getpwuid(int(user))
    except KeyError:
        return pwd.struct_passwd((str(int(user)), "", int(user), _NO_GROUP, "", "/", ""))
