"""Prometheus's own parser reads what `/metrics` writes."""

from prometheus_client.parser import text_string_to_metric_families

from quzenixd.core.model.runs import Attempt
from quzenixd.web import exposition, metrics


def parsed(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_every_kind_of_sample(stage):
    stage.behaviour = lambda *_: (1, Attempt("success", 24, warning=1))
    stage.start({"a": {"schedule": "* * * * *", "warning_codes": [24]}, "b": {"schedule": "@manual"}}).run(5)
    found = parsed(stage.wait(metrics.respond(stage.source(), stage.engine.counters)).text)
    assert found["quzenixd_healthy",] == found["quzenixd_lateness_seconds_count",] == 1
    assert found["quzenixd_lateness_seconds_bucket", "+Inf"] == 1
    assert [found["quzenixd_runs_total", job, "succeeded"] for job in "ab"] == [1, 0]
    assert ("quzenixd_warning", "a") in found and ("quzenixd_last_success_timestamp_seconds", "b") not in found


def test_a_label_stays_text():
    name = 'a "b"\\n\n} 1'
    assert parsed(exposition.family("m", "gauge", "", [(exposition.labels(job_name=name), 2)])) == {("m", name): 2}
