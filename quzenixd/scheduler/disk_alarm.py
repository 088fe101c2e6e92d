"""Tells a person, once, that the state's disk is nearly full, and when it has room again."""

from quzenixd.host.output_room import Fitted
from quzenixd.scheduler.outage_alarm import OutageAlarm
from quzenixd.text import daemon_alerts

_HOPELESS_BYTES = 1 << 20  # with less, the database fails, and that alert names the cause


class DiskAlarm:
    def __init__(self, alarm: OutageAlarm, *, reaches_out: bool) -> None:
        """The alarm's marker keeps a restart, or each call of `wrap`, from raising it again."""
        self._alarm, self._reaches_out = alarm, reaches_out
        self._is_full: bool | None = None

    @property
    def is_clear(self) -> bool:
        """Returns whether the disk has been seen to have room, and not to be full since."""
        return self._is_full is False

    def note(self, fitted: Fitted) -> None:
        """Raises or clears the alarm. Output never gets near half of the reserve, so what does is another program."""
        disk = fitted.disk
        if disk.free < disk.reserved / 2 and not self._is_full:
            self._is_full = True
            free = disk.free + fitted.given_back
            if free >= _HOPELESS_BYTES and self._reaches_out and self._alarm.marker.claim():
                notice = daemon_alerts.disk_nearly_full(str(fitted.folder), disk.free, fitted.given_back)
                self._alarm.begin(notice)
        elif disk.free >= 2 * disk.reserved and self._is_full is not False:
            self._is_full = False
            self._alarm.marker.prepare()
            self._alarm.end(daemon_alerts.disk_has_room(str(fitted.folder), disk.free))
