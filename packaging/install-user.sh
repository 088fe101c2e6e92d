#!/bin/sh
# `make install-user` and `make uninstall-user`.
set -eu
. packaging/releases.sh
home=$HOME/.local/share/quzenixd
command=$HOME/.local/bin/quzenixd
config=$HOME/.config/quzenixd/config.yaml
units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
completion=$HOME/.local/share/bash-completion/completions/quzenixd

export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"  # su and sudo do not set it

manager_runs() { systemctl --user show-environment >/dev/null 2>&1; }

install_all() {
    build_release
    check_config "$config" "$release/bin/quzenixd" check
    switch_release
    mkdir -p "$(dirname "$command")" "$(dirname "$completion")" "$units"
    ln -sfn "$home/current/bin/quzenixd" "$command"
    "$command" completion bash >"$completion"
    install -m 644 systemd/user.service "$units/quzenixd.service"
    if [ ! -e "$config" ] && [ ! -L "$config" ]; then
        mkdir -p "$(dirname "$config")"
        (umask 077 && sed "s/sudo //g; s/systemctl/& --user/; s|/opt/|~/.local/share/|" packaging/config.yaml >"$config")
    fi
    if manager_runs; then systemctl --user daemon-reload; fi
    if manager_runs && systemctl --user is-active --quiet quzenixd; then
        "$command" restart -c "$config"
    else
        echo "Next: add jobs to $config, then: systemctl --user enable --now quzenixd"
        echo "To keep it running while you are logged out: loginctl enable-linger"
        echo "To lift journald's rate limit, see $home/current/docs/install.md"
    fi
}

uninstall_all() {
    if manager_runs && [ -e "$units/quzenixd.service" ]; then systemctl --user stop quzenixd; fi
    rm -rf "$home"
    rm -f "$command" "$completion" "$units/quzenixd.service" "$units"/*.wants/quzenixd.service
    if manager_runs; then systemctl --user daemon-reload; fi
    echo "Your config and state are kept."
}

[ "$(id -u)" != 0 ] || fail "This is for an ordinary user, without sudo. For the whole machine: sudo make $1"
"$1"_all
