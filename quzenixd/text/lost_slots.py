"""The message about slots that were lost."""

import shlex
from collections.abc import Sequence
from datetime import datetime

from quzenixd.core.model.alerts import Alert, LostSlots
from quzenixd.core.model.job import Job
from quzenixd.text import reasons, troubles
from quzenixd.text.alerts import Sender
from quzenixd.text.formats import command, plural
from quzenixd.text.safety import printable

_MOST_NAMED = 1000


def compose(lost: Sequence[LostSlots], jobs: Sequence[Job], alert_id: str, sender: Sender, now: float) -> Alert:
    """Words one alert about all these lost slots. `jobs` has the job of each entry."""
    names = {each.job for each in lost}
    whose = lost[0].job if len(names) == 1 else plural(len(names), "job")
    cause = f"{whose} lost {plural(sum(each.slots for each in lost), 'slot')}"
    lines = ["These slots were not done, and will not run by themselves:"]
    for each, job in list(zip(lost, jobs, strict=True))[:_MOST_NAMED]:
        why = f": {reasons.reason(each.reason, job.timezone)}" if each.reason else ""
        lines.append(f"  {job.name}: {troubles.span(each.slots, each.first, each.last, job.timezone)}{why}")
        is_wrapped = not (job.slots.text or job.fault)
        if job.enabled and not (job.watched or is_wrapped):
            lines.append(f"    {_rerun(each, job, sender.cli_options)}")
    if len(lost) > _MOST_NAMED:
        lines.append(f"  and {len(lost) - _MOST_NAMED:,} more, which `quzenixd report{sender.cli_options}` names")
    title = f"quzenixd on {sender.node}: {cause}"
    return Alert(alert_id, "missed", None, sender.node, title, cause, now, printable("\n".join(lines)))


def _rerun(lost: LostSlots, job: Job, options: str) -> str:
    """Words the rerun command with each time's offset, since an hour can repeat."""
    first, last = (datetime.fromtimestamp(int(slot), job.timezone).isoformat() for slot in (lost.first, lost.last))
    return command("rerun", job.name, f" --from {shlex.quote(first)} --to {shlex.quote(last)}{options}")
