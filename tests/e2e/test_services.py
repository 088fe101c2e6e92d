"""Alerts through the real Apprise and a proxy, to stand-ins for the services."""

from tests.support.services import URLS, Services, Tunnel
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

NOISE = "for n in $(seq 30); do printf '<b>&%.0s' $(seq 60); echo ' 😀 <@123>'; done; echo the end; test -e mended"


def test_long_output_fits_each_service_and_a_recovery_resolves_the_page_after_a_restart(site, keep, certificates):
    services = keep(Services(certificates).start())
    tunnel = keep(Tunnel(services.port).start())
    site.env = {"REQUESTS_CA_BUNDLE": certificates.ca_file}
    name = "バックアップ" * 16
    job = {"schedule": NEVER_SOON, "command": NOISE, "cwd": ".", "remind_every_failures": 2}
    channels = {service: {"type": "apprise", "url": url} for service, url in URLS.items()}
    site.serve(jobs={name: job}, channels=channels, proxy=tunnel.url)
    for count in (4, 8):
        site.cli("start", name, "-f", code=1)
        site.wait("alert_sent", count, seconds=90)
    for service in URLS:
        assert services.texts[service][0].endswith("the end") and "<@123>" not in services.texts[service][0]
    assert sorted(services.pages) == ["opsgenie", "pagerduty"] and len(services.open) == 2

    site.stop()
    (site.folder / "mended").touch()
    site.start().cli("start", name)
    site.wait("alert_sent", 12, seconds=90)
    assert len(services.pages) == 2 and not services.open and not site.events("alert_failed")
    assert "recovered" in services.texts["telegram"][-1]


def test_a_refusal_names_its_status_but_not_the_url(site, target):
    channel = {"type": "apprise", "url": f"json://127.0.0.1:{target.port}/status/403?+token=canary-token"}
    said = site.write(channels={"c": channel}).cli("test-alert", code=1).stdout
    assert "HTTP 403" in said and "canary" not in said


def test_channels_pings_and_the_heartbeat_go_through_the_proxy(site, keep, target):
    closed = f"http://127.0.0.1:{keep(Tunnel(0)).port}"
    job = {"schedule": NEVER_SOON, "command": "false", "ping_fail_url": closed + "/ping/{slug}"}
    top = {"proxy": target.url.replace("//", "//ada:hunter22@"), "heartbeat_url": f"{closed}/beat"}
    channels = {"hook": {"type": "webhook", "url": f"{closed}/hook"}}
    site.serve(jobs={"Café.Backup": job}, channels=channels, heartbeat_seconds=1, **top).cli("start", "Café.Backup")
    wanted = {f"{closed}/{path}" for path in ("hook", "beat", "ping/cafe-backup")}
    wait_for(lambda: {seen.path for seen in target.requests} == wanted)
    assert {seen.headers["Proxy-Authorization"] for seen in target.requests} == {"Basic YWRhOmh1bnRlcjIy"}
