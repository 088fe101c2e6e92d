"""The last importer of this module is about to move to `alerts`."""

from quzenixd.core.model.alerts import Alert, LostSlots

__all__ = ["Alert", "LostSlots"]
