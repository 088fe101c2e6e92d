"""`why` reads only as far back as its story goes."""


def test_the_last_run_that_counts_is_told_behind_many_trials(stage):
    stage.start({"a": {"schedule": "@hourly"}}).run(3700)
    for _ in range(8):
        stage.ask("run", "a")
        stage.run(60)
    assert any("13:00:00 UTC (9 min ago) succeeded" in line for line in stage.ask("why", "a")["sentences"])


def test_a_run_under_way_is_told_behind_many_that_have_ended(stage):
    stage.behaviour = lambda *_: (3000 if len(stage.starts) <= 1 else 1, 0)
    stage.start({"a": {"schedule": "* * * * *", "overlap": "allow", "timeout_seconds": 3600}}).run(630)
    assert len(stage.runs("a")) > 8
    told = [line for line in stage.ask("why", "a")["sentences"] if line.startswith("The run of")]
    assert "12:00:00 UTC (10 min ago) has been in attempt 1" in told[-1]
