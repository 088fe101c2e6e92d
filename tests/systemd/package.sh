#!/bin/bash
# The package and the user's unit under a real systemd. Use a throwaway Debian machine with libpam-systemd.
# The first step needs a network, and works in a chroot. The second needs no network.
#
#   sudo bash tests/systemd/package.sh prepare
#   sudo bash tests/systemd/package.sh
. tests/systemd/steps.sh
as_tester() { runuser -u tester -- env HOME=/home/tester XDG_RUNTIME_DIR="/run/user/$(id -u tester)" "$@"; }

if [ "${1:-}" = prepare ]; then
    set -e
    make deb
    useradd --create-home tester
    as_tester make install-user
    exit
fi

step "the package installs a service, which make install leaves alone"
[ -e /usr/lib/quzenixd/release ] || dpkg --install dist/quzenixd_*.deb
systemctl stop quzenixd
find /var/lib/quzenixd -mindepth 1 -delete
cat >/etc/quzenixd/config.yaml <<'YAML'
channels: {mail: {type: sendmail, to: root}}
jobs:
  slow: {schedule: "@manual", command: "echo $$ >/tmp/began; until [ -e /tmp/go ]; do sleep 1; done; echo the end"}
YAML
keep_mail
systemctl enable --now quzenixd
[ "quzenixd $(quzenixd status --json | jq --raw-output .daemon.version)" = "$(dpkg-query --show quzenixd | tr '\t' ' ')" ]
never make install

step "an upgrade of the package leaves a command running, and so does systemctl restart"
begin_slow_run
pid=$(property MainPID) release=$(readlink /opt/quzenixd/current)
dpkg --install dist/quzenixd_*.deb >/tmp/installed
grep ^Restarted /tmp/installed
never grep -qa "$release" "/proc/$pid/cmdline"
systemctl restart quzenixd
slow_run_goes_on
touch /tmp/go
soon eval '[ "$(outcome slow)" = success ]'
[ "$(quzenixd output slow)" = "the end" ]

step "removal is told, and keeps the config and the state"
never grep "being removed" /tmp/mail
dpkg --purge quzenixd
grep "being removed" /tmp/mail
never ls -d /var/lib/quzenixd/removing
never systemctl cat quzenixd
never pgrep -u quzenixd -f 'quzenixd serve'
never ls -d /opt/quzenixd
[ ! -L /usr/local/bin/quzenixd ]
ls /etc/quzenixd/config.yaml /var/lib/quzenixd/state.db

step "the user's unit runs a job, which goes on through a restart"
cat >/home/tester/.config/quzenixd/config.yaml <<'YAML'
jobs:
  mine: {schedule: "@every 5s", command: "id -un >>began; until [ -e go ]; do sleep 1; done"}
YAML
manager=user@$(id -u tester).service
mkdir "/etc/systemd/system/$manager.d"
printf '[Service]\nLogRateLimitIntervalSec=30s\nLogRateLimitBurst=10000000\n' >"/etc/systemd/system/$manager.d/override.conf"
systemctl daemon-reload
loginctl enable-linger tester
soon as_tester systemctl --user show-environment
# This is where journald looks for a unit's limit.
[ "$(readlink "/run/systemd/units/log-rate-limit-burst:$manager")" = 10000000 ]
as_tester systemctl --user enable --now quzenixd
soon grep -x tester /home/tester/began
as_tester systemctl --user restart quzenixd
as_tester systemctl --user reload quzenixd
[ "$(wc -l </home/tester/began)" = 1 ]
touch /home/tester/go
soon eval 'as_tester /home/tester/.local/bin/quzenixd history mine | grep succeeded'
as_tester make uninstall-user
never pgrep -u tester -f 'quzenixd serve'
ls /home/tester/.config/quzenixd/config.yaml /home/tester/.local/state/quzenixd/state.db
finish
