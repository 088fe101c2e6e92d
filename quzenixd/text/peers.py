"""What is said about peers."""

from quzenixd.text.daemon_alerts import Notice
from quzenixd.text.formats import duration, plural

NO_DETAILS = "the details need a token that sees every job"
NOT_ASKED_YET = "it has not answered yet"
NOT_A_STATUS = "its answer is not the status of a quzenixd: check url"
TOO_LARGE = "its answer is too large"
STOPPING = "it is stopping"
MORE = "It has more troubles than are listed here."


def no_answer(seconds: float) -> str:
    return f"no answer within {duration(seconds)}"


def refusal(status: int) -> str:
    if status in (401, 403):
        return f"HTTP {status}: it refuses the token"
    if status == 429:
        return "HTTP 429: it has had too many wrong tokens from here, so check the token"
    return f"HTTP {status}, a redirect: put the final address in url" if 300 <= status < 400 else f"HTTP {status}"


def concern(name: str, state: str, error: str) -> str:
    return f"The peer {name} is {state}: {error}."


def in_trouble(count: int) -> str:
    return f"{plural(count, 'peer')} {'needs' if count == 1 else 'need'} attention"


def lost(name: str, state: str, error: str, since: str, url: str) -> Notice:
    text = (
        f"The peer {name} has been {state} since {since}: {error}.\nIts jobs may not be running, and it may not alert."
    )
    return Notice(f"the peer {name} is {state}", f"{text}\n{url}/")


def back(name: str) -> Notice:
    return Notice(f"the peer {name} is back", f"The peer {name} answers again, and says that it is healthy.")


def removed(name: str) -> Notice:
    return Notice(f"the peer {name} is no longer watched", f"The peer {name} was removed from the config.")
