"""What is a secret, and that masking hides it and nothing else."""

import re
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.core import credentials
from quzenixd.core.secrets import Masker

RANDOM = "9jxyzQ7r2Lk4Vb8Nw3Hs"
KEY_LINES = ["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAE", "QyNTUxOQAAACDnotARealKeyAtAllXXXXXXX"]
KEY = "\n".join(["-----BEGIN OPENSSH PRIVATE KEY-----", *KEY_LINES, "-----END OPENSSH PRIVATE KEY-----\n"])


def masked(name, value, text):
    return Masker(credentials.in_value(name, value)).text(text)


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DATABASE_URL", "postgresql://u:$ecret1@db/shop", "$ecret1"),
        ("DATABASE_URL", "postgresql://u:/9jx/yz@db/shop", "/9jx/yz"),
        ("REPOSITORY", "rest:http://u:canary7#x@host/r", "canary7"),
        ("REPOSITORY", "rest:http://u:canary7/x@host/r", "canary7"),
        ("DATABASE_URL", "postgresql://u:abc12@db/shop", "abc12"),
        ("CONNECTION", f"host=db password=/{RANDOM}", f"/{RANDOM}"),
        ("CONNECTION", "host=db password=$ecret1", "$ecret1"),
        ("CONNECTION", "host=db password='two words'", "two words"),
        ("CONNECTION", "Server=db;Uid=u;Pwd=hunter2;", "hunter2"),
        ("password", f"/{RANDOM}", f"/{RANDOM}"),
        ("AWS_SECRET_ACCESS_KEY", f"/{RANDOM}/a+b", f"/{RANDOM}/a+b"),
        ("SLACK_WEBHOOK_URL", f"https://chat.example.org/services/T0/B0/{RANDOM}", RANDOM),
        ("DEPLOY_HOOK", "https://ci.example.org/go/opensesame", "https://ci.example.org/go/opensesame"),
        ("NOTIFY", f"https://chat.example.org/api/webhooks/1/{RANDOM}", RANDOM),
        ("NOTIFY", f"https://chat.example.org/bot12:{RANDOM}/sendMessage", f"bot12:{RANDOM}"),
        ("HEALTHCHECK_URL", f"https://ping.example.org/{RANDOM}", RANDOM),
        ("SENTRY_DSN", f"https://{RANDOM}@errors.example.org/42", RANDOM),
        ("BLOB", f"https://store.example.org/c?sv=2024&sig={RANDOM}", RANDOM),
        ("CALL", "wget 'https://shop.example.org/cron?key=canary77'", "canary77"),
        ("CALL", "wget 'https://shop.example.org/cron?a=1&pass=canary'", "canary"),
        ("CALL", "wget 'https://shop.example.org/cron?key=canary'", "canary"),
        ("CALL", "redis-cli -h db -a canary save", "canary"),
        ("CALL", "mongodump -u bob -p canary", "canary"),
        ("CALL", "ldapsearch -x -w canary", "canary"),
        ("CALL", "lftp -u bob,canary host", "canary"),
        ("CALL", "smbclient //h/s -U bob%canary", "canary"),
        ("CALL", "php cron.php cron_key=canary77", "canary77"),
        ("CALL", "root password: Canary-Bird", "Canary-Bird"),
        ("CALL", "openssl enc -pass pass:canary", "canary"),
        ("CALL", "sqlplus -s scott/canary@db", "canary"),
        ("CALL", "sqlcmd -U sa -P canary", "canary"),
        ("CALL", "zip -r -P canary a.zip a", "canary"),
        ("CALL", "7z a -pcanary a.7z a", "canary"),
        ("CALL", f"curl https://shop.example.org/cron/{RANDOM}-{RANDOM}", f"{RANDOM}-{RANDOM}"),
        ("GH", f"ghp_{RANDOM}", f"ghp_{RANDOM}"),
        ("DEPLOY_KEY", KEY, KEY_LINES[1]),
        ("IDENTITY", KEY, KEY_LINES[0]),
        ("KEY_FILE", KEY.replace("\n", "\\n"), KEY_LINES[0]),
        ("PGPASSWORD", "abc12", "abc12"),
        ("passWordAdmin", "abc12", "abc12"),
        ("SIM_PIN", "4711", "4711"),
        ("apiKey", "canary", "canary"),
        ("Cookie", "sid=canary7", "canary7"),
        ("Cookie", 'lang=en; session="can/ary=="; a=1', "can/ary=="),
        ("X-Api-Key", "canary", "canary"),
        ("KEYCLOAK_CLIENT_SECRET", "canary", "canary"),
        ("SECRET_KEY_BASE", "canary", "canary"),
        ("VAULT_SECRET_ID", "canary", "canary"),
        ("AZURE_SAS_URL", "https://store.example.org/c?sv=2020&sig=canary", "canary"),
        ("SAS", "sv=2020&sig=can%2Fary", "can/ary"),
        ("AUTH_HEADER", "Authorization: Bearer canary", "canary"),
        ("HEADER", "X-Api-Key: canary", "canary"),
        ("DB_PASS_PROD", "canary", "canary"),
        ("JSON", '{"user": "ada", "password": "two words"}', "two words"),
        ("MYSQL_OPTS", "-pcanary", "canary"),
        ("OPTS", "-uroot -pcanary", "canary"),
        ("OPTS", "--password canary", "canary"),
        ("RSH", "/usr/bin/sshpass -p canary ssh", "canary"),
        ("OPTS", "-u admin:canary", "canary"),
        ("OPTS", "-u admin:canary", "YWRtaW46Y2FuYXJ5"),
        ("ADDRESS", "https://admin:canary@shop.example.org/", "YWRtaW46Y2FuYXJ5"),
        ("DSN", "user:can@ary@tcp(h:3306)/db", "can@ary"),
        ("ADMIN_PASSWORD", "can'ary", r"can'\''ary"),
        ("DATABASE_URL", "postgresql://u:can'ary@db/shop", r"can'\''ary"),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(name, value, secret):
    assert masked(name, value, f"debug1: {secret} was refused") == "debug1: *** was refused"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RESTIC_PASSWORD_FILE", "/etc/restic/password"),
        ("RESTIC_PASSWORD_FILE", "password.txt"),
        ("SSH_KEY_PATH", "/Volumes/Keys/id_ed25519"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/gcp/Shop-1.json"),
        ("KEYCLOAK_URL", "https://sso.example.org/realms/shop"),
        ("KEYCLOAK_REALM", "customers"),
        ("TOKEN_URL", "https://sso.example.org/oauth2/token"),
        ("KEYSPACE", "orders"),
        ("VALKEY", "cache.example.org"),
        ("SORT_KEY", "created_at"),
        ("SECRET_NAME", "shop-production"),
        ("TOKEN_TTL", "3600"),
        ("MAX_TOKENS", "4096"),
        ("USE_PASSWORD", "false"),
        ("DSN", "postgresql://backup@db.example.org:5432/shop"),
        ("PROFILE", "https://example.org:8443/users/ada@example.org"),
        ("OPTIONS", "--password=/run/secrets/db"),
        ("FIRST_PASS_OUTPUT", "result.txt"),
        ("PASS_THROUGH", "headers"),
        ("DB_PASS_FILE", "password.txt"),
        ("NOTE", "rotate the password: weekly, sort_key=column12 key_file=id_ed25519 key: customers"),
        ("PAGE", "https://example.org/tenants/0b9d3c1e-5f7a-4c2b-9e8d-1a2b3c4d5e6f/send-the-weekly-mail-to-group-2"),
        ("DOCKER_OPTS", "-u backup:operators"),
        ("JSON", '{"key": "created_at", "password_file": "password.txt"}'),
    ],
)
def test_what_only_leads_to_a_secret_is_left_in_an_error(name, value):
    assert masked(name, value, f"Fatal: {value} does not exist") == f"Fatal: {value} does not exist"


def test_a_command_has_a_variable_where_a_value_has_a_password():
    command = "psql postgresql://u:$PASSWORD@a; psql 'postgresql://u:$ecret1@b'; x --token=\"${TOKEN}\" --secret=`y`"
    assert credentials.in_command(command) == {"$ecret1", b64encode(b"u:$ecret1").decode()}


def test_each_line_of_a_reference_is_masked(read, tmp_path):
    (tmp_path / "id").write_text(KEY)
    masker = read("jobs: {a: {schedule: '@daily', command: x, stdin: '${file:id}'}}").config.masker
    assert masker.text("".join(f"> {line}\n" for line in KEY_LINES)) == "> ***\n> ***\n"


def test_a_short_key_is_masked_unless_it_is_a_plain_word():
    assert masked("API_KEY", "k3y9", "sent k3y9") == "sent ***"
    assert masked("KEY", "name", "by name") == "by name"


def test_a_short_password_is_masked_only_as_a_whole_word():
    text = "admin: no administrator, sysadmin or ‘admin’ (u:admin@db, PW=admin"
    expected = "***: no administrator, sysadmin or ‘***’ (u:***@db, PW=***"
    assert masked("DB_PASSWORD", "admin", text) == expected


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["abc12", "abab", "ab", "a", "$x-y", "hunter2", "hunt", " ", "-"])),
    st.integers(1, 9),
    st.sampled_from([0, 100]),
)
def test_whole_words_are_the_same_wherever_the_reads_fall(pieces, step, others):
    masker = Masker(["abc12", "abab", "$x-y", "hunter2", *(f"z{number:03}" for number in range(others))])
    data, out, rest = "".join(pieces).encode(), b"", b""
    for start in range(0, len(data), step):
        part, rest = masker.split(rest + data[start : start + step], final=False, after=out[-1:])
        out += part
        assert len(rest) < 12
    out += masker.split(rest, final=True, after=out[-1:])[0]
    assert out == re.sub(rb"\b(abc12|abab)\b|\$x-y\b", b"***", data.replace(b"hunter2", b"***"))


@pytest.mark.parametrize(
    "command",
    [
        "mysqldump -h db -pcanary shop | gzip",
        "mariadb-dump -u root -p'canary' shop",
        "sshpass -p canary ssh -p2222 db",
        'tool --db-password "canary" shop',
        "docker exec -u app:staff web curl --user admin:canary localhost",
        "curl -H 'Authorization: Basic canary' localhost",
        """curl -d '{"api_key":"canary"}' localhost""",
    ],
)
def test_a_secret_in_a_commands_arguments(command):
    as_a_header = {b64encode(b"admin:canary").decode()} if "admin:" in command else set()
    assert credentials.in_command(command) == {"canary"} | as_a_header


@pytest.mark.parametrize(
    "command",
    [
        'mysqldump -uroot -p"$PASSWORD" shop | ssh -p2222 db',
        "find /var/lib/mysql -user mysql -print0",
        "docker run --name mysql -p3306:3306 -u backup:operators image",
        "rsync -u server:backups . ; date -u +%H:%M:%S; run -u 1000:1000",
        "pg_dump --no-password customers; tool --password --verbose; tool --password-file secrets.txt",
        'curl -u "admin:$PASSWORD" -H "Authorization: Bearer $TOKEN" localhost',
        "probe -u https://example.org/health; probe -u localhost:8080; chpst -u backup:backup run",
        "echo token: expired; echo Authorization: failed",
    ],
)
def test_arguments_that_only_look_like_a_secret(command):
    assert credentials.in_command(command) == set()


def test_a_password_is_masked_as_bash_traces_it_without_a_locale():
    assert Masker(["Grüße-Numbat2"]).text(r"+ test -n $'Gr\303\274\303\237e-Numbat2'") == "+ test -n $'***'"


@pytest.mark.parametrize(
    ("password", "trace"),
    [
        ("correct horse battery", r"+ echo 'password='\''correct' horse 'battery'\'''"),
        ("correct$ horse battery", "+ echo 'correct$' horse battery"),
        ("correct'horse", r"+ echo 'correct'\''horse'"),
    ],
)
def test_a_password_is_masked_where_bash_has_quoted_its_parts(password, trace):
    masked = Masker([password]).text(trace)
    assert "***" in masked and "correct" not in masked and "horse" not in masked


def test_a_password_in_a_description_is_masked(read):
    job = read("jobs: {a: {schedule: '@daily', command: x, description: 'root password: canary77'}}").config.jobs["a"]
    assert job.description == "root password: ***"
