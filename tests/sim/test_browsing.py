"""What the pages are given of a chain and of old runs, when a rerun has put the record out of order."""

from quzenixd.service import browsing, steps
from tests.sim.stage import at


def test_a_rerun_of_an_old_slot_hides_neither_the_latest_slot_nor_its_own_day(stage):
    stage.start({"dump": {"schedule": "@daily"}, "copy": {"after": "dump"}}).run(60)
    for day, failing in ((5, None), (6, None), (7, "copy")):
        stage.behaviour = lambda job, _, failing=failing: (1, int(job == failing))
        stage.suspend(at(f"2027-01-0{day}T00:00:00") - stage.now)
        stage.run(60)
    stage.behaviour = lambda *_: (1, 0)
    stage.ask("rerun", "dump", at="2027-01-05 00:00")
    source = stage.run(60).source()

    chain = stage.wait(steps.chain(source, source.config.jobs["copy"]))
    assert (chain.slot, [step.record.state for step in chain.steps]) == (
        at("2027-01-07T00:00:00"),
        ["succeeded", "failed"],
    )
    page = stage.wait(browsing.page(source, "dump", 20, at=browsing.Position(until=at("2027-01-06T23:59:59"))))
    assert [run.scheduled_at for run, _ in page.runs] == [at("2027-01-06T00:00:00"), at("2027-01-05T00:00:00")]


def test_a_retry_that_a_pause_holds_is_not_called_retrying(stage):
    stage.behaviour = lambda *_: (1, 75)
    stage.start({"a": {"schedule": "@hourly"}, "b": {"schedule": "@yearly"}}).run(5)
    assert stage.ask("status")["headline"] == "1 job is retrying"
    stage.ask("pause", "a", forever="true")
    assert "retrying" not in stage.ask("status")["headline"] and "waits for the pause to end" in stage.why("a")
