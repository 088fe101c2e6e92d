# Shared by the installers. Each install is a venv of its own under $home, so a running daemon's files never change.

fail() { echo "$*" >&2; exit 1; }

# The system's Python first: the daemon's user cannot reach one in somebody's home.
find_python() {
    for python in ${PYTHON:-/usr/bin/python3 python3} ""; do
        [ -n "$python" ] || fail "This needs Python 3.11 or later with venv. PYTHON=/path/to/python names one."
        "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    # python3 may come to mean another version. The name with the number lasts as long as that version is installed.
    numbered=$("$python" -c 'import os, sys; print(os.path.dirname(sys.executable) + "/python3.%d" % sys.version_info[1])')
    [ ! -x "$numbered" ] || python=$numbered
}

# build_venv FOLDER EXTRAS, from the source in the present folder.
build_venv() {
    find_python
    "$python" -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --constraint constraints.txt ".${2:+[$2]}"
    echo "$2" >"$1/extras"
    cp -R docs CHANGELOG.md "$1" # the docs link to the changelog
}

# Sets $release to an empty folder, which is removed unless switch_release is reached.
begin_release() {
    mkdir -p "$home"
    release=$(mktemp -d "$home/release-XXXXXX")
    trap 'rm -rf "$release"' EXIT
    chmod 755 "$release"
}

build_release() {
    begin_release
    build_venv "$release" "${EXTRAS-$(cat "$home/current/extras" 2>/dev/null || true)}"
}

# check_config FILE COMMAND…, where COMMAND is the new release's `check`. To that, a missing bash is only a warning.
check_config() {
    file=$1
    shift
    [ -e "$file" ] || return 0
    case $("$home/current/bin/quzenixd" --version 2>/dev/null) in
    "" | *" "[12].*) set -- "$@" --upgrade ;;  # after a later release, those changes are no news
    esac
    verdict=passed
    notes=$(cd / && "$@" --quiet -c "$file" 2>&1) || verdict=failed
    [ -z "$notes" ] || printf '%s\n' "$notes" >&2
    case $verdict:$notes in
    *"needs bash"*) ;;
    passed:*) return 0 ;;
    esac
    fail "The new release refuses this config, so it is not in use yet. Fix the config, and install again."
}

switch_release() {
    previous=$(readlink "$home/current" || true)
    trap - EXIT
    ln -sfn "$release" "$home/next"
    mv -T "$home/next" "$home/current"
    for old in "$home"/release-*; do
        [ "$old" = "$release" ] || [ "$old" = "$previous" ] || in_use "$old" || rm -rf "$old"
    done
    echo "Installed $("$release/bin/quzenixd" --version)."
}

in_use() { cat /proc/[0-9]*/cmdline 2>/dev/null | grep -qa "$1/bin/[p]ython"; }  # which does not match itself
