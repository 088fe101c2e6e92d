"""The operator renames channels, which those who are told must not notice. So the diary keeps the first names."""

_KEYS_WITH_CHANNELS = ("notify", "daemon_notify")


def with_suffix(document, suffix):
    """Returns the config as the daemon gets it, with the suffix on each channel's name."""
    renamed = _in_references(document, suffix)
    if "channels" in document:
        renamed["channels"] = {name + suffix: channel for name, channel in document["channels"].items()}
    return renamed


def _in_references(value, suffix, key=None):
    if isinstance(value, dict):
        return {name: _in_references(each, suffix, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_in_references(each, suffix, key) for each in value]
    return value + suffix if key in _KEYS_WITH_CHANNELS and value else value
