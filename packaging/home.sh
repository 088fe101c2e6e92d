# Up to 2.0.0 the state folder was also the home of the user quzenixd, and jobs have left their files in it.

# move_out_of_state STATE HOME CONFIG_FOLDER. Each file stays within reach by both paths, since commands may be running.
move_out_of_state() {
    for old in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        new=$2/${old##*/}
        if ! exists "$old" || is_state "${old##*/}" || [ "$(readlink "$old")" = "$new" ]; then
            continue
        elif exists "$new"; then
            [ "$(readlink "$new")" = "$old" ] || echo "Jobs now find $new in place of $old. Merge the two."
        elif can_move "$old" "$2" "$3" && mv -T "$old" "$new"; then
            ln -sT "$new" "$old"
            echo "Moved $old to $new, and left a link."
        else
            ln -sT "$old" "$new"
            echo "Move $old to $new when no job uses it, and change the jobs that name it. Until then that is a link."
        fi
    done
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }

is_state() {
    case $1 in
    state.db | state.db-wal | state.db-shm | state.db-journal | daemon.lock | control.sock | owner-*-*-* | wrap-*.lock) ;;
    witness | witness-*-*-* | token | fingerprint-key | last-good-config.json | rejected-configs | removing | lost+found) ;;
    holders | output | output-budget | outage | disk-full) ;;
    *) return 1 ;;
    esac
}

# A move to another disk is a copy, which would lose a running command's writes. And to a job that names the old path,
# a link is not as good as a folder: tar and find do not follow one.
can_move() { [ "$(stat -c %d "$1")" = "$(stat -c %d "$2")" ] && ! grep -RqsF -- "$1" "$3"; }

home_of() { getent passwd "$1" | cut -d: -f6; }

# set_home USER HOME. usermod would need the daemon and its commands stopped. vipw edits the file under the same lock.
set_home() {
    VISUAL="sed -i -E '/^$1:/ s|:[^:]*(:[^:]*)\$|:$2\\1|'" vipw --quiet </dev/null >/dev/null || true
    [ "$(home_of "$1")" = "$2" ]
}
