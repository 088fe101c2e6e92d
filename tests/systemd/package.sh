#!/bin/bash
# The package and the user's unit under a real systemd. Use a throwaway Debian machine with libpam-systemd.
# The first step needs a network and the source of 2.0.0, and works in a chroot. The second needs no network.
#
#   sudo bash tests/systemd/package.sh prepare FOLDER_WITH_2.0.0
#   sudo bash tests/systemd/package.sh
. tests/systemd/steps.sh
as_tester() { runuser -u tester -- env HOME=/home/tester XDG_RUNTIME_DIR="/run/user/$(id -u tester)" "$@"; }

if [ "${1:-}" = prepare ]; then
    make deb
    make -C "$2" install
    useradd --create-home tester
    as_tester make install-user
    exit
fi

cat >/etc/quzenixd/config.yaml <<'YAML'
channels: {mail: {type: sendmail, to: root}}
defaults: {schedule: "@every 36500d"}
jobs:
  broken: {command: echo no space left; exit 3}
  slow: {command: "echo $$ >/tmp/began; until [ -e /tmp/go ]; do sleep 1; done; cat ~/.pgpass >/dev/null && echo the end"}
  settle: {command: "mkdir dumps; echo a line >.pgpass"}
  where: {command: "cat .pgpass; ls -d /var/lib/quzenixd/dumps/ dumps/; pwd"}
YAML
printf '#!/bin/sh\ncat >>/tmp/mail\n' >/usr/sbin/sendmail
chmod 755 /usr/sbin/sendmail
config=$(cksum </etc/quzenixd/config.yaml)
systemctl enable --now quzenixd
never quzenixd retry broken -f
quzenixd run settle
begin_slow_run
pid=$(property MainPID) release=$(readlink /opt/quzenixd/current)

step "a config that the new release refuses leaves 2.0.0 as it is"
echo '  typo: {comand: "true"}' >>/etc/quzenixd/config.yaml
never dpkg --install dist/quzenixd_*.deb
[ "$(readlink /opt/quzenixd/current) $(echo ~quzenixd)" = "$release /var/lib/quzenixd" ]
sed -i '/typo/d' /etc/quzenixd/config.yaml

step "the package takes over from a running 2.0.0, adopts its command, and gives the user a home"
dpkg --configure quzenixd 2>&1 | tee /tmp/installed
grep "start beside the database: broken, slow" /tmp/installed
grep "^Move /var/lib/quzenixd/dumps to" /tmp/installed
soon starts 2
never grep -qa "$release" "/proc/$pid/cmdline"
slow_run_goes_on
[ "$(quzenixd run where | xargs)" = "a line /var/lib/quzenixd/dumps/ dumps/ /var/lib/quzenixd-home" ]
[ "$(stat -c '%U %F' /var/lib/quzenixd-home/.pgpass)" = "quzenixd regular file" ]
touch /tmp/go
soon eval '[ "$(outcome slow)" = success ]'
quzenixd status --json >/tmp/status
[ "quzenixd $(jq --raw-output .daemon.version /tmp/status)" = "$(dpkg-query --show quzenixd | tr '\t' ' ')" ]
[ "$(jq --raw-output '.jobs[0] | "\(.name) \(.state)"' /tmp/status)" = "broken failing" ]
[ "$(property MainPID) $(property UnitFileState)" = "$pid enabled" ]
[[ "$(property FragmentPath)" == */lib/systemd/system/quzenixd.service ]]
[ "$(cksum </etc/quzenixd/config.yaml)" = "$config" ]
never make install

step "an upgrade of the package leaves a command running, and so does systemctl restart"
begin_slow_run
release=$(readlink /opt/quzenixd/current)
dpkg --install dist/quzenixd_*.deb | grep Restarted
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
step "all passed"
