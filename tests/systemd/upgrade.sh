#!/bin/bash
# An installer goes over a 2.0.0 that is in the middle of its work. Use a throwaway Debian machine with systemd.
# The first step needs a network and the source of 2.0.0, and works in a chroot. Each of the others starts afresh from 2.0.0.
#
#   sudo bash tests/systemd/upgrade.sh prepare FOLDER_WITH_2.0.0
#   sudo bash tests/systemd/upgrade.sh package   # the package over that of 2.0.0
#   sudo bash tests/systemd/upgrade.sh takeover  # the package over `make install`
#   sudo bash tests/systemd/upgrade.sh make      # `make install` over itself. With no network, it needs wheels as check.sh does
. tests/systemd/steps.sh
saved=/var/tmp/quzenixd-2.0.0
installed=(/opt/quzenixd /etc/quzenixd /usr/local/bin/quzenixd /etc/systemd/system/quzenixd.service{,.d})
if [ -d /var/tmp/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/var/tmp/wheels; fi

case ${1:-} in
prepare)
    set -e
    make deb
    make -C "$2" deb install
    for path in "${installed[@]}"; do mkdir -p "$saved${path%/*}" && cp --archive --link "$path" "$saved$path"; done
    cp "$2"/dist/quzenixd_2.0.0_*.deb $saved/package.deb
    exit
    ;;
package | takeover) install=(dpkg --install dist/quzenixd_*.deb) again=(dpkg --configure quzenixd) units=/lib/systemd/system ;;
make) install=(make install) again=(make install) units=/etc/systemd/system ;;
*) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac

mails() { grep -c "^Subject: .*$1" /tmp/mail; }
states() {
    quzenixd status --json | jq --raw-output 'INDEX(.jobs[]; .name) | [.broken, .flaky, .slow, .unheard] | map(.state) | join(" ")'
}
runs() { quzenixd history "$1" --json | jq --compact-output 'map([.id, .state, (.attempts | map(.outcome))])'; }
since_start() { journalctl --quiet -u quzenixd --after-cursor "$cursor" "$@"; }

step "2.0.0 has a command running, a retry waiting, an incident open, an alert unsent and a .pgpass"
systemctl disable --now quzenixd 2>/dev/null || true
dpkg --purge quzenixd 2>/dev/null
rm -rf "${installed[@]}" /var/lib/quzenixd{,-home} /tmp/{starts,ticks,mended}
usermod --home /var/lib/quzenixd quzenixd
if [ "$1" = package ]; then
    dpkg --install $saved/package.deb
else
    for path in "${installed[@]}"; do cp --archive --link "$saved$path" "$path"; done
fi
cat >/etc/quzenixd/config.yaml <<'YAML'
channels: {mail: {type: sendmail, to: root}}
defaults: {schedule: "@every 36500d"}
jobs:
  broken: {command: test -e /tmp/mended}
  flaky: {command: "echo flaky >>/tmp/starts; test -e /tmp/mended || exit 75", retry_delay_seconds: 3600}
  slow: {command: "echo slow >>/tmp/starts; echo $$ >/tmp/began; echo before; until [ -e /tmp/go ]; do sleep 1; done; cat ~/.pgpass"}
  unheard: {command: echo no space left; exit 3}
  tick: {schedule: "@every 30s", catch_up: all, overlap: queue, command: echo $QUZENIXD_SCHEDULED_AT >>/tmp/ticks}
  settle: {command: "mkdir dumps; umask 077; echo a line >.pgpass"}
  where: {command: "cat ~/.pgpass; ls -d /var/lib/quzenixd/dumps/ dumps/; echo $PWD $HOME"}
YAML
config=$(cksum </etc/quzenixd/config.yaml)
cursor=$(journalctl --lines 0 --show-cursor --quiet | sed 's/^-- cursor: //')
keep_mail
systemctl daemon-reload
systemctl enable --now quzenixd
for job in settle flaky broken; do quzenixd retry $job; done
soon mails broken
touch /tmp/mail-is-down
quzenixd retry unheard
begin_slow_run
[ "$(states)" = "failing retrying running failing" ]
pid=$(property MainPID) release=$(readlink /opt/quzenixd/current) waiting=$(runs flaky)

step "a config that only the new release refuses leaves 2.0.0 running, and the message says what to change"
echo '  greet: {command: "true", env: {GREETING: "${NOT_SET}"}}' >>/etc/quzenixd/config.yaml
quzenixd check --quiet
if "${install[@]}" >/tmp/refused 2>&1; then false; fi
cat /tmp/refused
grep -q 'config.yaml:11.*jobs.greet.env.*\$\${NOT_SET}' /tmp/refused
[ "$(readlink /opt/quzenixd/current) $(echo ~quzenixd)" = "$release /var/lib/quzenixd" ]
[ "$(property MainPID) $(property ActiveState)" = "$pid active" ]
grep -qa "$release" "/proc/$pid/cmdline"
[ "$(states)" = "failing retrying running failing" ]
sed -i '/greet/d' /etc/quzenixd/config.yaml

step "the new release takes over all of it"
"${again[@]}" >/tmp/installed 2>&1
cat /tmp/installed
never mails unheard
rm /tmp/mail-is-down
grep -qxF "Restarted: quzenixd $(sed -n 's/^__version__ = "\(.*\)"/\1/p' quzenixd/__init__.py) is running." /tmp/installed
grep -q "^Move /var/lib/quzenixd/dumps to" /tmp/installed
never grep -qa "$release" "/proc/$pid/cmdline"
[ "$(property MainPID) $(property UnitFileState) $(property NRestarts)" = "$pid enabled 0" ]
[[ "$(property FragmentPath)" == *"$units/quzenixd.service" ]]
[ "$(cksum </etc/quzenixd/config.yaml)" = "$config" ]
[ "$(states)" = "failing retrying running failing" ]
[ "$(runs flaky)" = "$waiting" ]

step "jobs find their .pgpass, also the one that was running"
[ "$(quzenixd run where | xargs)" = "a line /var/lib/quzenixd/dumps/ dumps/ /var/lib/quzenixd-home /var/lib/quzenixd-home" ]
[ "$(stat -c '%a %U %F' /var/lib/quzenixd-home/.pgpass)" = "600 quzenixd regular file" ]
touch /tmp/go
soon eval 'since_start JOB=slow | grep "run succeeded"'
[ "$(quzenixd output slow | xargs)" = "before a line" ]

step "the retry is the same run's second attempt, and the incident gets its end"
touch /tmp/mended
quzenixd retry flaky broken -f
[ "$(runs flaky | jq --compact-output 'map(.[1:])')" = '[["succeeded",["exit_code","success"]]]' ]
soon mails "broken.*recovered"

step "the unsent alert arrives, the new unit starts, and nothing was done or told twice"
soon mails unheard
systemctl restart quzenixd
ticks=$(wc -l </tmp/ticks)
soon eval '[ "$(wc -l </tmp/ticks)" -gt "$ticks" ]'
grep ^Subject: /tmp/mail
[ "$(mails broken) $(mails unheard) $(mails '')" = "2 1 3" ]
[ "$(sort /tmp/starts | xargs)" = "flaky flaky slow" ]
# A gap or a second run would give another distance between two slots.
[ "$(date --file /tmp/ticks +%s | awk 'NR > 1 { print $1 - last } { last = $1 }' | sort -u)" = 30 ]
finish
