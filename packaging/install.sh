#!/bin/sh
# `make install` and `make uninstall`.
set -eu
umask 022
. packaging/releases.sh
. packaging/home.sh
. packaging/service.sh
completion=/usr/local/share/bash-completion/completions/quzenixd

install_all() {
    install -D -m 644 systemd/quzenixd.sysusers /usr/lib/sysusers.d/quzenixd.conf
    add_user
    build_release
    check_release
    switch_release
    mkdir -p /usr/local/bin "$(dirname $completion)"
    ln -sfn $home/current/bin/quzenixd /usr/local/bin/quzenixd
    /usr/local/bin/quzenixd completion bash >$completion
    install -D -m 644 systemd/quzenixd.service $units/quzenixd.service
    add_folders packaging/config.yaml systemd/root.conf
    give_user_a_home
    restart_service
}

uninstall_all() {
    remove_service
    rm -f $completion /usr/lib/sysusers.d/quzenixd.conf $units/quzenixd.service
    if systemd_runs; then systemctl daemon-reload; fi
}

[ "$(id -u)" = 0 ] || fail "This needs root: sudo make $1. For yourself alone: make $1-user"
[ -z "${DESTDIR:-}" ] || fail "DESTDIR is not supported. Use make deb, or run this in the image's chroot."
[ ! -e /usr/lib/quzenixd/release ] || fail "The package quzenixd is installed. Upgrade or remove it with apt or dpkg."
"$1"_all
