"""Whether a response's JSON contains what `expect_json` asks for."""

import json
from typing import Any

from quzenixd.core.model.reasons import JsonMismatch
from quzenixd.core.secrets import Masker

_MOST_CHARACTERS = 200

_Difference = tuple[list[str], Any, Any]  # the keys that lead to it, what should be there, and what is
_MISSING = object()


def mismatch(expected: str, body: str, masker: Masker) -> JsonMismatch | None:
    """Returns the first difference, if there is one. `expected` is a mapping, as JSON."""
    wanted = json.loads(expected)
    try:
        difference = _difference(wanted, json.loads(body.removeprefix("\ufeff")), [])
        if difference is None:
            return None
        keys, should_be, found = difference
        if keys:
            found = None if found is _MISSING else _shown(found, masker)
            return JsonMismatch(masker.text(".".join(keys)), _shown(should_be, masker), found)
    except (ValueError, RecursionError):
        pass
    return JsonMismatch("", _shown(wanted, masker))


def _difference(wanted: Any, found: Any, keys: list[str]) -> _Difference | None:
    """A mapping may have more keys than are asked for, and a list must match item by item. {} and [] mean empty."""
    if wanted and isinstance(wanted, dict) and isinstance(found, dict):
        parts = [(key, value, found.get(key, _MISSING)) for key, value in wanted.items()]
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        parts = [(str(index), value, found[index]) for index, value in enumerate(wanted)]
    else:
        # To Python, true is 1.
        is_equal = wanted == found and isinstance(wanted, bool) == isinstance(found, bool)
        return None if is_equal else (keys, wanted, found)
    return next(filter(None, (_difference(value, there, [*keys, key]) for key, value, there in parts)), None)


def _shown(value: Any, masker: Masker) -> str:
    """Masks before it cuts, and also where JSON's escapes have changed a secret."""
    text = masker.text(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"
