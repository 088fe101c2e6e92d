"""The rule that no job stops in silence, checked while a history is played."""

import json

BURST_SECONDS = 240
HEARTBEAT_SECONDS = 5
LONGEST_SUCCESS_SECONDS = 40
_SLACK_SECONDS = 15


class Watchman:
    """Whatever the cause, an enabled job outside its pauses and windows that has not started for its grace has an incident.

    Only time with a heartbeat counts, and none that a clock which was set back repeats.
    """

    def __init__(self, stage, jobs, pace):
        self._stage, self._jobs, self._pace = stage, jobs, pace
        self._silent_for = dict.fromkeys(jobs, 0)
        self._progress = {}
        self._starts_seen = 0
        self._latest = stage.now
        self._look()

    def _look(self):
        stage, step = self._stage, HEARTBEAT_SECONDS * self._pace
        stage.loop.call_later(step, self._look)
        if self._latest - stage.now > 3 * 3600:
            self._latest = stage.now
        repeated, self._latest = stage.now < self._latest, max(self._latest, stage.now)
        if repeated or not stage.pings or not 0 <= stage.now - stage.pings[-1][0] <= step:
            return
        started = {seen.job for seen in stage.starts[self._starts_seen :] if seen.run.behaviour.counts}
        self._starts_seen = len(stage.starts)
        for row in stage.query("SELECT name, last_run_at, era, incident, pause, cursor FROM jobs"):
            name, progress = row["name"], (row["last_run_at"], row["era"])
            if name not in self._jobs:
                continue
            told = row["incident"] and not json.loads(row["incident"])["healed"]
            windows = stage.config.jobs[name].windows
            held = row["pause"] or (windows and windows.at(stage.now))
            pinged_early = "ping_key" in self._jobs[name] and row["cursor"] > stage.now
            if told or held or pinged_early or name in started or progress != self._progress.get(name):
                self._silent_for[name], self._progress[name] = 0, progress
                continue
            self._silent_for[name] += step
            if self._silent_for[name] > self._allowed(name, self._jobs[name]):
                stage.violations.append(f"{name} stopped in silence for {self._silent_for[name]} s")

    def _allowed(self, name, job):
        """Until its next slot and through its grace, or as long as an attempt may take without a word."""
        period = self._pace * (BURST_SECONDS if job.get("url") == "http://burst/" else 60)
        graces = 2 if "ping_key" in job else 1  # a restart gives it another
        longest = max(period + graces * job["grace_seconds"], 3 * LONGEST_SUCCESS_SECONDS * self._pace)
        if "ping_key" in job:  # an end that a frozen node hears late makes a success longer than it was
            longest = max(longest, period + 3 * self._longest_success(name))
        return longest + _SLACK_SECONDS * self._pace

    def _longest_success(self, name):
        sql = "SELECT max(duration) FROM attempts JOIN runs ON seq = run WHERE job = ? AND outcome = 'success'"
        return self._stage.query(sql, name)[0][0] or 0
