"""What `check` says of HTTP jobs that meant something else in 2.0.0."""

from quzenixd.config.load import load
from quzenixd.config.sources import Sources

CONFIG = """
defaults: {schedule: "@daily"}
include: safe.yaml
jobs:
  get: {url: "http://localhost/", expect_body: done}
  post: {url: "http://localhost/", method: POST}
  patch: {url: "http://localhost/", method: PATCH, retry_on: 5xx}
  put: {url: "http://localhost/", method: PUT}
  declared: {url: "http://localhost/", method: POST, idempotent: true}
  never: {url: "http://localhost/", method: POST, idempotent: false}
  once: {url: "http://localhost/", method: POST, max_retries: 0}
  choosy: {url: "http://localhost/", method: POST, retry_on: [429, 503, dns]}
"""
SAFE = """
defaults: {idempotent: true}
jobs:
  by-default: {url: "http://localhost/", method: POST}
"""


def test_each_post_whose_retries_change_is_named_and_redirects_are_named_once(read):
    changed = load(Sources(read(CONFIG, safe=SAFE).sources.main), wants_changes=True).changed
    assert [each.key for each in changed if "idempotent: true" in each.message] == ["jobs.post", "jobs.patch"]
    assert [each.key for each in changed if "maintenance" in each.message] == ["jobs.post"]


def test_each_request_with_reject_output_is_named(read):
    jobs = """
  page: {url: "http://localhost/", reject_output: Fatal}
  script: {command: x, reject_output: Fatal}
"""
    changed = load(Sources(read(CONFIG + jobs, safe=SAFE).sources.main), wants_changes=True).changed
    assert [each.key for each in changed if "reject_output" in each.message] == ["jobs.page"]


def test_the_policy_says_what_is_not_sent_again(read):
    config = read(CONFIG, safe=SAFE).config
    said = {name for name, job in config.jobs.items() if "not sent again" in config.describe(job, 0)["Retries"]}
    assert said == {"post", "patch", "choosy"}


def test_each_request_whose_expected_redirect_is_now_judged_is_named(read):
    jobs = """
  form: {url: "http://localhost/", method: POST, expect_status: 302}
  any: {url: "http://localhost/", expect_status: [2xx, 3xx]}
  probe: {url: "http://localhost/", expect_status: 302}
"""
    changed = load(Sources(read(CONFIG + jobs, safe=SAFE).sources.main), wants_changes=True).changed
    assert [each.key for each in changed if "expect_status" in each.message] == ["jobs.form", "jobs.any"]
