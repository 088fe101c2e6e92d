# For the checks under a real systemd.
set -eEu
trap 'echo "FAILED at line $LINENO"; journalctl -n 60 --no-pager' ERR

step() { echo "$SECONDS s: $*"; }
soon() { for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep 0.3; done; "$@"; }
never() { if "$@" >/dev/null 2>&1; then return 1; fi; }
property() { systemctl show quzenixd --value --property "$1"; }
logged() { journalctl --quiet -u quzenixd --output cat "${@:2}" | grep -- "$1" >/dev/null; }
starts() { [ "$(journalctl --quiet -u quzenixd --output cat EVENT=daemon_started | wc -l)" = "$1" ]; }
outcome() { quzenixd history "$1" --json | jq --raw-output '.[0].attempts[0].outcome'; }
# 2.0.0 has no `start`.
begin_slow_run() { rm -f /tmp/began /tmp/go; { quzenixd start slow || quzenixd retry slow; } >/dev/null 2>&1; soon test -s /tmp/began; }
slow_run_goes_on() { kill -0 "$(cat /tmp/began)" && [ "$(outcome slow)" = null ]; }
