#!/bin/bash
# The service under a real systemd. It rewrites the machine's config and state, so use a throwaway one:
#
#   sudo make install && sudo bash tests/systemd/check.sh
#
# The upgrade step installs again. With no network, put wheels for that in /var/tmp/wheels first:
#   pip wheel --wheel-dir /var/tmp/wheels --constraint constraints.txt . hatchling
. tests/systemd/steps.sh
drop_ins=/etc/systemd/system/quzenixd.service.d

cat >/etc/quzenixd/config.yaml <<'YAML'
defaults: {schedule: "@every 36500d"}
jobs:
  tick: {schedule: "@every 5s", command: echo tick from $USER}
  broken: {schedule: "@every 5s", command: echo no space left; exit 3}
  writer: {command: "touch /tmp/written /var/backups/open/written; grep NoNewPrivs /proc/self/status"}
  secret: {command: 'echo "$FILE" | tr a-z A-Z; echo "$FILE $VARIABLE"', env: {FILE: "${file:password}", VARIABLE: "${env:KEY}"}}
  slow: {command: "echo $$ >/tmp/began; until [ -e /tmp/go ]; do sleep 1; done; echo the end"}
  chatty: {command: seq 900}
  where: {command: 'touch here && echo $PWD $HOME'}
  boot: {schedule: "@reboot", command: echo booted >>/tmp/boots}
YAML
install -m 600 <(echo canary-from-a-credential) /etc/quzenixd/password
install -m 600 <(echo KEY=canary-from-the-environment) /etc/quzenixd/env
install -d -o quzenixd /var/backups/open
printf '[Service]\nLoadCredential=password:/etc/quzenixd/password\nWatchdogSec=40\n' >$drop_ins/test.conf
systemctl daemon-reload

step "the unit is clean, and starts"
[ -z "$(systemd-analyze verify /etc/systemd/system/quzenixd.service 2>&1)" ]
[ "$(stat -c '%a %U %G' /etc/quzenixd/config.yaml)" = "640 root quzenixd" ]
systemctl enable --now quzenixd
property StatusText | grep "Running 8 jobs"
[ "$(ps -o user= -p "$(property MainPID)")" = quzenixd ]
property After | grep -w remote-fs.target
[ "$(quzenixd run where)" = "/var/lib/quzenixd-home /var/lib/quzenixd-home" ]

step "it does not depend on which version python3 means"
mv /usr/bin/python3{,.away}
quzenixd run where
mv /usr/bin/python3{.away,}

step "the journal has fields and priorities"
soon logged "tick: | tick from quzenixd" JOB=tick
soon logged "broken: run failed: exit code 3" -p err
never logged broken JOB=tick
never logged tick -p err

step "the command line as root; credentials; /tmp and /var/backups"
[ "$(quzenixd run secret)" = $'CANARY-FROM-A-CREDENTIAL\n*** ***' ]
never logged canary-from
quzenixd run writer | grep -E 'NoNewPrivs:\s0'
[ "$(stat -c %U /tmp/written /var/backups/open/written | uniq)" = quzenixd ]
quzenixd run chatty >/dev/null
soon logged "run succeeded" JOB=chatty
[ "$(journalctl --quiet -u quzenixd JOB=chatty EVENT=job_output | wc -l)" = 900 ]

step "reload with a good and a bad file"
echo '  added: {command: "true"}' >>/etc/quzenixd/config.yaml
systemctl reload quzenixd
soon logged "9 jobs, 1 added"
echo '  typo: {comand: "true"}' >>/etc/quzenixd/config.yaml
never systemctl reload quzenixd
soon logged "did you mean command"
[ "$(property ActiveState)" = active ]
sed -i '/typo/d' /etc/quzenixd/config.yaml

step "a command goes on through kill -9"
begin_slow_run
kill -9 "$(property MainPID)"
soon starts 2
soon logged "was adopted" JOB=slow
slow_run_goes_on
[ "$(property NRestarts)" = 1 ]

step "and through the watchdog, which restarts a frozen daemon"
kill -STOP "$(property MainPID)"
soon starts 3
logged "Watchdog timeout"
slow_run_goes_on

step "and through a SIGUSR2 that systemd did not send"
kill -USR2 "$(property MainPID)"
soon starts 4
slow_run_goes_on

step "and through systemctl restart"
systemctl restart quzenixd
soon starts 5
slow_run_goes_on
touch /tmp/go
soon logged "run succeeded" JOB=slow
[ "$(quzenixd output slow)" = "the end" ]

step "stop ends an adopted command after its grace"
begin_slow_run
sed -i '1i shutdown_grace_seconds: 1' /etc/quzenixd/config.yaml
systemctl restart quzenixd
systemctl stop quzenixd
never kill -0 "$(cat /tmp/began)"
[ "$(outcome slow)" = interrupted ]
sed -i 1d /etc/quzenixd/config.yaml
systemctl start quzenixd

step "stop waits for a run"
begin_slow_run
systemctl stop --no-block quzenixd
soon logged "^stopping; . running$" EVENT=daemon_stopping --lines 1
touch /tmp/go
soon never pgrep -u quzenixd
[ "$(outcome slow)" = success ]
[ "$(property Result)" = success ]

step "what root makes in the state folder belongs to the daemon's user"
quzenixd pause tick --for 1s
[ -z "$(find /var/lib/quzenixd ! -user quzenixd)" ]

step "@reboot runs once for a boot"
[ ! -e /tmp/boots ]
# A boot is known by its id, and a bind mount can show the service another.
cat /proc/sys/kernel/random/uuid >/run/another-boot-id
echo BindReadOnlyPaths=/run/another-boot-id:/proc/sys/kernel/random/boot_id >>$drop_ins/test.conf
systemctl daemon-reload
systemctl start quzenixd
soon test -e /tmp/boots

step "an upgrade restarts the daemon without killing a run"
begin_slow_run
pid=$(property MainPID) release=$(readlink /opt/quzenixd/current) config=$(cksum </etc/quzenixd/config.yaml)
if [ -d /var/tmp/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/var/tmp/wheels; fi
make install >/tmp/installed
grep ^Restarted /tmp/installed
soon starts 9
slow_run_goes_on
touch /tmp/go
soon eval '[ "$(outcome slow)" = success ]'
[ "$(property MainPID) $(outcome slow)" = "$pid success" ]
[ "$(readlink /opt/quzenixd/current)" != "$release" ]
grep -qa "$(readlink /opt/quzenixd/current)" "/proc/$pid/cmdline"
[ "$(cksum </etc/quzenixd/config.yaml)" = "$config" ]

step "user: under the root drop-in"
cp $drop_ins/root.conf.example $drop_ins/root.conf
echo '  other: {command: id, user: nobody}' >>/etc/quzenixd/config.yaml
systemctl daemon-reload
systemctl restart quzenixd
quzenixd run other | grep -x 'uid=65534(nobody) gid=65534(nogroup) groups=65534(nogroup)'
[ "$(wc -l </tmp/boots)" = 1 ]

step "a shutdown ends a command in order"
begin_slow_run
sed -i '1i shutdown_grace_seconds: 1' /etc/quzenixd/config.yaml
systemctl restart quzenixd
# A shutdown stops what conflicts with its target. A target of the same kind does that, and leaves the machine up.
[[ "$(property Conflicts) / $(property Before)" == *shutdown.target*/*shutdown.target* ]]
printf '[Unit]\nDefaultDependencies=no\nConflicts=quzenixd.service\nAfter=quzenixd.service\n' >/run/systemd/system/like-shutdown.target
systemctl daemon-reload
systemctl start like-shutdown.target
never kill -0 "$(cat /tmp/began)"
[ "$(outcome slow) $(property Result)" = "interrupted success" ]

step "with a bad file and no last good one it exits 78, and stays down"
rm /var/lib/quzenixd/last-good-config.json
echo '  typo: {}' >>/etc/quzenixd/config.yaml
never systemctl start quzenixd
[ "$(property ExecMainStatus) $(property ActiveState)" = "78 failed" ]

step "uninstall keeps the config and the state"
make uninstall
[ ! -e /opt/quzenixd ]
[ ! -L /usr/local/bin/quzenixd ]
never systemctl cat quzenixd
ls /etc/quzenixd/config.yaml /var/lib/quzenixd/state.db
finish
