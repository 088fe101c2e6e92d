"""Which servers to trust."""

import ssl
from functools import cache


def client_context(ca_file: str | None = None) -> ssl.SSLContext:
    """Trusts `ca_file`, or else the system's certificates."""
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 sets this, and so refuses an authority made by plain `openssl req -x509`, which curl takes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


@cache
def system_context() -> ssl.SSLContext:
    """Returns one shared context, because loading the system's certificates takes a while."""
    return client_context()
