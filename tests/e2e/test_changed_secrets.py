"""A daemon holds on to what it has read. Nobody must take it for what is on disk now."""

from tests.support.site import NEVER_SOON


def words(text):
    return " ".join(text.split())


def job(**keys):
    return {"schedule": NEVER_SOON, "command": "true"} | keys


def test_a_changed_secret_file_is_named_until_a_reload(site):
    secret = site.folder / "api-key"
    secret.write_text("first-canary\n")
    jobs = {"uses": job(env={"A": "${file:api-key}"}), "other": job(command=f"cat {site.state}/token")}
    site.serve(jobs=jobs, web={"listen": "127.0.0.1:0"})
    assert site.cli("run", "other").stdout == "***\n"

    secret.unlink()
    secret.write_text("first-canary\n")
    assert not any("api-key" in concern for concern in site.json("status")["concerns"])
    secret.write_text("other-canary\n")
    sentence = f"{secret} has changed, and jobs.uses.env.A will have the old value until `quzenixd reload`."
    assert sentence in site.json("status")["concerns"]
    assert sentence in site.json("why", "uses")["sentences"] and sentence in site.json("plan")["sentences"]
    assert sentence not in site.json("why", "other")["sentences"]
    site.cli("reload")
    assert sentence not in site.json("status")["concerns"]


def test_an_env_files_secrets_are_masked_and_its_paths_are_not(site):
    (site.folder / "app.env").write_text(
        "DATABASE_URL='postgresql://u:$ecret1@db/shop'\nPGPASSWORD=abc12\nRESTIC_PASSWORD_FILE=/etc/restic/key\n"
    )
    command = 'echo "$DATABASE_URL $PGPASSWORD ${PGPASSWORD}3 $RESTIC_PASSWORD_FILE"'
    site.write(jobs={"a": job(command=command, env_file="app.env")})
    assert site.cli("run", "a").stdout == "postgresql://u:***@db/shop *** abc123 /etc/restic/key\n"


def test_a_reload_fails_while_the_daemon_has_an_old_variable_and_check_goes_by_the_daemon(site):
    env = site.folder / "env"
    env.write_text("WEB_TOKEN=the-token-that-leaked\n")
    top = {"jobs": {"a": job(schedule="0 9 * * *")}, "web": {"listen": "127.0.0.1:0", "token": "${env:WEB_TOKEN}"}}
    site.write(**top, timezone=None).start(env={"WEB_TOKEN": "the-token-that-leaked", "TZ": "Asia/Tokyo"})
    checked = site.cli("check", env={"TZ": "JST-9"})
    assert "09:00:00 JST" in checked.stdout and "WEB_TOKEN" not in checked.stderr

    trial = site.folder / "trial.yaml"
    trial.write_text("jobs: {b: {schedule: '@daily', url: 'http://localhost/${env:SHOP}'}}\n" + "#\n" * 50_000)
    refusal = site.cli("check", "--quiet", "--with", trial, env={"SHOP": "only-here"}, code=78).stderr
    assert "daemon would reject" in refusal and "trial.yaml:1: jobs.b.url: the environment variable SHOP" in refusal

    env.write_text("WEB_TOKEN=a-new-token-in-its-place\n")
    assert "systemctl restart" in site.cli("reload", code=78).stderr
    assert words(site.cli("status", "--check", code=1).stdout).count("systemctl restart") == 1
    site.cli("restart")  # which keeps the variables
    assert "systemctl restart" in words(site.cli("status").stdout)
    assert "systemctl restart" in site.cli("reload", code=78).stderr
