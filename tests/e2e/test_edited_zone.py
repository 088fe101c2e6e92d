"""What the verbs say once a change of zone has moved a slot across the present."""

from datetime import UTC, datetime, timedelta


def test_a_moved_one_off_is_neither_listed_again_nor_said_to_have_been_added_late(site):
    def jobs(zone_of_done, zone_of_lost):
        return {
            "done": {"schedule": f"@at {soon:%Y-%m-%d %H:%M:%S}", "timezone": zone_of_done, "command": "true"},
            "lost": {"schedule": f"@at {later:%Y-%m-%d %H:%M:%S}", "timezone": zone_of_lost, "command": "true"},
        }

    site.serve(jobs={"idle": {"schedule": "@manual", "command": "true"}})
    soon, later = (datetime.now(UTC) + timedelta(seconds=seconds) for seconds in (4, 3600))
    site.write(jobs=jobs("UTC", "UTC")).cli("reload")
    site.wait("run_finished", job="done")
    said = site.write(jobs=jobs("America/New_York", "Asia/Tokyo")).cli("reload").stderr
    site.wait("slot_missed", job="lost")
    assert ("had already passed" in said, site.events("config_warning", job="lost")) == (False, [])
    assert site.json("next", "done") == []
