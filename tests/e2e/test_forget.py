"""`forget` deletes a job's alerts, although one of them may be on its way."""

import asyncio

from aiohttp import web

from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

FAILS = {"schedule": NEVER_SOON, "command": "false"}


def test_the_late_answer_to_a_forgotten_alert_settles_no_other(site, hook):
    answered = site.folder / "answered"

    async def slowly(_):
        alert = hook.requests[-1].json
        hook.accepted.append(alert)
        while alert["job"] == "old" and not answered.exists():
            await asyncio.sleep(0.02)
        return web.Response()

    hook.answers["/hook"] = slowly
    site.serve(jobs={"old": FAILS, "new": FAILS}, channels={"hook": hook.channel}).cli("start", "old")
    wait_for(lambda: hook.accepted)
    site.reload(jobs={"new": FAILS}, channels={"hook": hook.channel})
    site.cli("forget", "old")
    site.cli("wrap", "elsewhere", "--", "true")  # after another process's write, the daemon reads its numbers anew
    site.cli("start", "new")
    site.wait("alert_raised", job="new")
    answered.touch()
    assert wait_for(lambda: hook.events("new"), 10) == ["failed"]
