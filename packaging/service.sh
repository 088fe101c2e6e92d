# The system service, for `make install` and for the package. Needs releases.sh and home.sh.
home=/opt/quzenixd
units=/etc/systemd/system
config=/etc/quzenixd/config.yaml
state=/var/lib/quzenixd
user_home=/var/lib/quzenixd-home
example=$units/quzenixd.service.d/root.conf.example

systemd_runs() { [ -d /run/systemd/system ] && ! systemd-detect-virt --chroot --quiet 2>/dev/null; }

daemon_runs() { systemd_runs && systemctl is-active --quiet quzenixd; }

daemon_process() { echo "/proc/$(systemctl show quzenixd --value --property MainPID)"; }

# With the daemon's user and variables. They go through a file, since `ps` would show them on a command line.
as_the_daemon() {
    user=$(systemctl show quzenixd --value --property User)
    runuser -u "${user:-root}" -- "$release/bin/python" -c '
import os, sys
variables = dict(entry.split(b"=", 1) for entry in sys.stdin.buffer.read().split(b"\0") if b"=" in entry)
os.execve(sys.argv[1], sys.argv[1:], variables)' "$@" <"$(daemon_process)/environ"
}

# daemon_setting VARIABLE OPTIONS: what a drop-in may have given the running daemon.
daemon_setting() {
    process=$(daemon_process)
    cat "$process/environ" "$process/cmdline" 2>/dev/null | tr '\0' '\n' | sed -nE "s/^$1=//p; /^($2)\$/{n;p}" | tail -n 1
}

daemon_config() {
    own=$(daemon_setting QUZENIXD_CONFIG '-c|--config')
    echo "${own:-$config}"
}

add_user() {
    if command -v systemd-sysusers >/dev/null; then
        systemd-sysusers /usr/lib/sysusers.d/quzenixd.conf
    elif ! id quzenixd >/dev/null 2>&1; then
        useradd --system --user-group --home-dir $user_home --shell /usr/sbin/nologin quzenixd
    fi
}

check_release() {
    PATH=$PATH:/usr/sbin:/sbin
    (cd / && runuser -u quzenixd -- "$release/bin/quzenixd" --version >/dev/null) ||
        fail "The user quzenixd cannot run this Python. PYTHON=/path/to/python names another."
    if daemon_runs; then
        check_config "$(daemon_config)" as_the_daemon "$release/bin/quzenixd" check --database
    else
        check_config $config "$release/bin/quzenixd" check
    fi
}

# add_folders STARTER_CONFIG ROOT_DROP_IN
add_folders() {
    for folder in $state $user_home; do
        [ -d $folder ] || install -d -m 700 -o quzenixd -g quzenixd $folder
    done
    [ -d /etc/quzenixd ] || install -d -m 750 -g quzenixd /etc/quzenixd
    [ -e $config ] || [ -L $config ] || install -m 640 -g quzenixd "$1" $config
    install -D -m 644 "$2" $example
}

give_user_a_home() {
    [ "$(home_of quzenixd)" = $state ] || return 0
    move_out_of_state $state $user_home "$(dirname $config)"
    if set_home quzenixd $user_home; then
        echo "The home of the user quzenixd is now $user_home. Jobs with no cwd start there."
    else
        echo "Jobs still start in the state folder. Stop the service, and run: usermod --home $user_home quzenixd" >&2
    fi
}

restart_service() {
    if systemd_runs; then systemctl daemon-reload; fi
    if daemon_runs; then
        # Not systemctl's restart, whose SIGUSR2 would kill 1.0.0.
        QUZENIXD_STATE_DIR=$(daemon_setting QUZENIXD_STATE_DIR --state-dir) \
            "$release/bin/quzenixd" restart -c "$(daemon_config)" ||
            echo "The release is installed, but the daemon did not restart into it: see systemctl status quzenixd" >&2
    else
        echo "Next: add jobs to $config, then: sudo systemctl enable --now quzenixd"
    fi
}

# apt may remove the package unasked, for a new Python. A daemon that finds this mark as it stops raises an alert.
stop_with_an_alert() {
    daemon_runs || return 0
    lock=$(find "$(daemon_process)/fd" -lname '*/daemon.lock' -printf %l -quit)
    mark=$(dirname "${lock:-$state/daemon.lock}")/removing
    mkdir "$mark" || true
    systemctl stop quzenixd
    rmdir "$mark" || true
}

remove_service() {
    if systemd_runs && systemctl cat quzenixd >/dev/null 2>&1; then systemctl stop quzenixd; fi
    rm -rf $home
    rm -f /usr/local/bin/quzenixd $units/*.wants/quzenixd.service $example
    rmdir $units/quzenixd.service.d 2>/dev/null || true
    echo "/etc/quzenixd, $state, $user_home and the user quzenixd are kept."
}
