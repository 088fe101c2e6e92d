"""What started a run, and how that makes it behave."""

from typing import Literal, NamedTuple

Trigger = Literal["schedule", "manual", "retry", "wrap", "ping"]


class Behaviour(NamedTuple):
    counts: bool  # it moves the counter and the incident, pings, and can be overdue
    retries: bool
    obeys_holds: bool  # a pause holds it
    claims_slot: bool  # it stands for a slot that the cursor has passed
    can_be_redone: bool  # if it fails, `retry` is for its slot
    tied_to_process: bool  # only the process that began it may go on with it
    runs_elsewhere: bool


yes, no = True, False
# fmt: off
TRIGGERS: dict[Trigger, Behaviour] = {
    #                     counts  retries  holds  slot  redone  tied  elsewhere
    "schedule": Behaviour(yes,    yes,     yes,   yes,  yes,    no,   no),
    "retry":    Behaviour(yes,    yes,     yes,   no,   yes,    no,   no),
    "manual":   Behaviour(no,     no,      no,    no,   no,     yes,  no),
    "wrap":     Behaviour(yes,    yes,     yes,   no,   no,     yes,  no),
    "ping":     Behaviour(yes,    no,      yes,   no,   no,     no,   yes),
}
# fmt: on
