#!/bin/sh
# `make install` and `make uninstall`. Each install is a venv of its own, so a running daemon's files never change.
set -eu
umask 022
home=/opt/quzenixd
units=/etc/systemd/system
example=$units/quzenixd.service.d/root.conf.example

fail() { echo "$*" >&2; exit 1; }
systemd_runs() { [ -d /run/systemd/system ] && ! systemd-detect-virt --chroot --quiet 2>/dev/null; }
daemon_runs() { systemd_runs && systemctl is-active --quiet quzenixd; }

build_release() {
    # The system's Python first: the daemon's user cannot reach one in somebody's home.
    for python in ${PYTHON:-/usr/bin/python3 python3} ""; do
        [ -n "$python" ] || fail "this needs Python 3.11 or later with venv; PYTHON=/path/to/python names one"
        "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    extras=${EXTRAS-$(cat $home/current/extras 2>/dev/null || true)}
    mkdir -p $home
    release=$(mktemp -d $home/release-XXXXXX)
    trap 'rm -rf "$release"' EXIT
    chmod 755 "$release"
    "$python" -m venv "$release"
    "$release/bin/pip" install --quiet --disable-pip-version-check --constraint constraints.txt ".${extras:+[$extras]}"
    echo "$extras" >"$release/extras"
    cp -R docs "$release/docs"
    (cd / && PATH=$PATH:/usr/sbin:/sbin runuser -u quzenixd -- "$release/bin/quzenixd" --version >/dev/null) ||
        fail "the user quzenixd cannot run $python; PYTHON=/path/to/python names another"
    if daemon_runs; then
        "$release/bin/quzenixd" check --json >/dev/null || fail "Nothing was changed. Mend the config, and install again."
    fi
    trap - EXIT
}

remove_unused_releases() {
    for old in "$home"/release-*; do
        [ "$old" = "$release" ] || [ "$old" = "$previous" ] ||
            cat /proc/[0-9]*/cmdline 2>/dev/null | grep -qaF "$old/bin/python" || rm -rf "$old"
    done
}

install_all() {
    install -D -m 644 systemd/quzenixd.sysusers /usr/lib/sysusers.d/quzenixd.conf
    if command -v systemd-sysusers >/dev/null; then
        systemd-sysusers /usr/lib/sysusers.d/quzenixd.conf
    elif ! id quzenixd >/dev/null 2>&1; then
        useradd --system --user-group --home-dir /var/lib/quzenixd --shell /usr/sbin/nologin quzenixd
    fi
    previous=$(readlink $home/current || true)
    build_release
    ln -sfn "$release" $home/next && mv -T $home/next $home/current
    mkdir -p /usr/local/bin /usr/local/share/bash-completion/completions
    ln -sfn $home/current/bin/quzenixd /usr/local/bin/quzenixd
    /usr/local/bin/quzenixd completion bash >/usr/local/share/bash-completion/completions/quzenixd
    install -D -m 644 systemd/quzenixd.service $units/quzenixd.service
    install -D -m 644 systemd/root.conf $example
    [ -d /var/lib/quzenixd ] || install -d -m 700 -o quzenixd -g quzenixd /var/lib/quzenixd
    [ -d /etc/quzenixd ] || install -d -m 750 -g quzenixd /etc/quzenixd
    [ -e /etc/quzenixd/config.yaml ] || [ -L /etc/quzenixd/config.yaml ] ||
        install -m 640 -g quzenixd systemd/config.yaml /etc/quzenixd/config.yaml
    remove_unused_releases
    echo "Installed $(/usr/local/bin/quzenixd --version)."
    if systemd_runs; then systemctl daemon-reload; fi
    if daemon_runs; then
        /usr/local/bin/quzenixd restart  # not systemctl's, whose SIGUSR2 would kill 1.0.0
    else
        echo "Next: add jobs to /etc/quzenixd/config.yaml, then: sudo systemctl enable --now quzenixd"
    fi
}

uninstall_all() {
    if systemd_runs && [ -e $units/quzenixd.service ]; then systemctl stop quzenixd; fi
    rm -rf $home
    rm -f /usr/local/bin/quzenixd /usr/local/share/bash-completion/completions/quzenixd \
        /usr/lib/sysusers.d/quzenixd.conf $units/quzenixd.service $units/*.wants/quzenixd.service $example
    rmdir $units/quzenixd.service.d 2>/dev/null || true
    if systemd_runs; then systemctl daemon-reload; fi
    echo "Uninstalled. /etc/quzenixd, /var/lib/quzenixd and the user quzenixd are kept."
}

[ "$(id -u)" = 0 ] || fail "this needs root: sudo make $1"
[ -z "${DESTDIR:-}" ] || fail "DESTDIR is not supported: to install into an image, run this in its chroot"
"$1"_all
