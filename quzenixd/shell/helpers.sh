# What a changed script calls. Each call has its trace thrown away, so `set -x` shows only the script's own steps.
# A helper that stands between two steps returns the status that it found, so that $? is kept.

_qz_status=0 _qz_stages=0 _qz_between= _qz_flags= _qz_depth= _qz_failed_stage= _qz_jobs=()
_qz_is_working=() _qz_failed_pass=()

_qz_log() {
  builtin printf '%s %s %s %s %s\n' "$1" "${2-0}" "${3-0}" "$BASH_SUBSHELL" "${4-}" >&59 || :
}

_qz_mark() {
  local status=$?
  _qz_log "$1" "${2-0}" "$status"
  return "$status"
}

_qz_exit() {
  { _qz_leave "${BASH_LINENO[0]}" && :; } 2>/dev/null
  builtin exit "$@"
}

_qz_leave() {
  local status=$?
  ((BASH_SUBSHELL)) || _qz_log exit "$1"
  return "$status"
}

# The rest of a list with && is left out. A third argument is the status of the last stage alone.
_qz_and() {
  local status=$?
  ((status == 0)) || _qz_log skipped "$1" "$status" "${2-}"
  [[ ${3-} != 0 ]] || _qz_log cut "$1" "$status"
  return "$status"
}

# A flock has ended, which has this code for a busy lock.
_qz_after_lock() {
  local status=$?
  ((status != $1)) || _qz_log busy 0 "$status"
  return "$status"
}

# A search that finds nothing succeeds. This is not called if one of its redirections fails.
_qz_search() {
  "$@" && return
  local status=$?
  ((status == 1)) || return "$status"
}

_qz_is_one_of() {
  local status=$?
  [[ ,$1, == *,$status,* ]] || return "$status"
}

# The ERR trap, with the line and the number of stages. Where it returns 0, the script's own trap is not run.
_qz_failed() {
  local status=$?
  [[ $_qz_between ]] || ((_qz_stages && status == 141)) && return 0
  [[ $- != *e* ]] || _qz_log failed "$1" "$status" "${_qz_failed_stage:-$2}"
  _qz_failed_stage=
  # Without `set -E` of its own, the script's trap is not for functions and subshells.
  [[ $_qz_depth ]] && ((${#FUNCNAME[@]} + BASH_SUBSHELL > _qz_depth)) && return 0
  return "$status"
}

# Puts the ERR trap in front of one that the script has set.
_qz_keep_trap() {
  local status=$? everywhere=${1-}
  builtin eval "set -- $(builtin trap -p ERR)"
  if [[ ${3-} != *_qz_failed* ]]; then
    builtin trap -- '{ _qz_failed "$LINENO" "${#PIPESTATUS[@]}"; } 2>/dev/null || { '"${3:-:}"$'\n}' ERR
    [[ $everywhere ]] && _qz_depth= || _qz_depth=$((${#FUNCNAME[@]} + BASH_SUBSHELL))
  fi
  return "$status"
}

# A substitution starts without errexit, so it is told whether its parent has it.
_qz_save() {
  local status=$?
  _qz_flags=$-
  return "$status"
}

_qz_restore() {
  local status=$?
  _qz_between=
  [[ $_qz_flags != *e* ]] || set -e
  return "$status"
}

# A stage runs in a subshell of its own, so that the shell around it is left to judge how it ended.
_qz_before_stage() {
  local status=$?
  _qz_flags=$- _qz_between=1 _qz_stages=1
  set +e
  return "$status"
}

_qz_after_stage() {
  local status=$?
  ((status == 0 || status == 141 || status == ${3-0})) && return 0
  _qz_log stage "$1" "$status" "$2"
  return "$status"
}

# The last stage was a question, and the others were not.
_qz_check_stages() {
  while (($# > 1)); do
    if (($1)) && [[ -o pipefail ]]; then
      _qz_failed_stage=2
      return "$1"
    fi
    shift
  done
}

# A plain `wait` succeeds whatever became of the jobs.
_qz_started() {
  _qz_jobs+=("$BASHPID:$!:$1")
}

_qz_wait() {
  local job line pid status=0
  for job in ${_qz_jobs[@]+"${_qz_jobs[@]}"}; do
    [[ ${job%%:*} == "$BASHPID" ]] || continue
    line=${job##*:} pid=${job#*:}
    builtin wait "${pid%:*}" || { status=$? && _qz_log background "$line" "$status"; }
  done
  _qz_jobs=()
  builtin wait
  return "$status"
}

_qz_wait_for_each() {
  local job status=0
  (($#)) || builtin wait
  for job; do
    builtin wait "$job" || { status=$? && _qz_log background "${BASH_LINENO[0]}" "$status"; }
  done
  return "$status"
}

# A loop on one line keeps the status of a pass whose work has failed. Each is known by its place in the line.
_qz_before_loop() {
  local status=$?
  _qz_is_working[$1]= _qz_failed_pass[$1]=0
  return "$status"
}

_qz_before_work() {
  local status=$?
  _qz_is_working[$1]=1
  return "$status"
}

_qz_after_pass() {
  local status=$?
  [[ ! ${_qz_is_working[$1]} ]] || ((_qz_failed_pass[$1])) || _qz_failed_pass[$1]=$status
  _qz_is_working[$1]=
  return "$status"
}

_qz_after_loop() {
  local status=$?
  return "$((status ? status : _qz_failed_pass[$1]))"
}

# bash drops the status of a substitution that cannot be made a step of its own, such as a process substitution.
# One that fails while it is still read says so in the first line of the log, which is kept for that.
_qz_first_line() {
  builtin printf '%15s\n' "$*" 1<>/proc/self/fd/59 || :
}

_qz_after_input() {
  local status=$?
  # A pipe's writing end counts as readable once its reader has gone.
  ((status == 0 || status == 141)) || builtin read -t 0 -u 1 || _qz_first_line "$1" "$status"
}

_qz_inputs_are_fine() {
  _qz_status=$?
  local line= status=
  IFS=' ' builtin read -r line status </proc/self/fd/59 || :
  [[ $status ]] || return 0
  _qz_first_line
  [[ $- == *e* || ${1-} ]] || return 0
  _qz_status=$status
  _qz_log background "$line" "$status"
  return 1
}

# bash neither waits for an output substitution nor keeps its status. Its command has descriptor 56 for such notes.
_qz_note_output() {
  builtin printf 'started %s\n' "$1" >>/proc/self/fd/56
  _qz_log_output started "$1"
}

# The log has such notes too, for when the script leaves the command before its end.
_qz_log_output() {
  builtin printf '> %s %s %s\n' "$1" "$2" "${3-}" >&59 || :
}

_qz_before_output() {
  local status=$?
  _qz_before_stage
  exec 55<&0
  return "$status"
}

_qz_after_output() {
  local status=$?
  ((status == 0 || status == 141)) && return
  builtin printf 'failed %s %s %s\n' "$1" "$status" "$2" >>/proc/self/fd/56
  _qz_log_output failed "$BASHPID" "$1 $status $2"
}

# An input that is empty but has not ended is held by a program in the background, which may never end.
_qz_is_at_work() {
  [[ -e /proc/$1/fd/59 ]] && { [[ ! -e /proc/$1/fd/55 ]] || builtin read -t 0 <"/proc/$1/fd/55"; }
}

_qz_await_output() {
  while [[ -e /proc/$1/fd/59 ]] && command -p sleep 0.05 && _qz_is_at_work "$1"; do :; done
}

# The script's parent calls this, once the script and its EXIT trap have ended.
_qz_await_left_outputs() {
  local sign kind pid line status program left=() order=()
  while IFS=' ' builtin read -r sign kind pid _; do
    case $sign$kind in
      '>started') left[pid]=1 order=("$pid" ${order[@]+"${order[@]}"}) ;;
      '>awaited') left[pid]= ;;
    esac
  done </proc/self/fd/59
  for pid in ${order[@]+"${order[@]}"}; do
    [[ ! ${left[pid]} ]] || _qz_await_output "$pid"
  done
  while IFS=' ' builtin read -r sign kind pid line status program; do
    [[ $sign$kind != '>failed' || ! ${left[pid]-} ]] || _qz_log left "$line" "$status" "$program"
  done </proc/self/fd/59
}

_qz_outputs_are_fine() {
  _qz_status=$?
  local kind= number= status= program= pids=() pid= failure=
  while IFS=' ' builtin read -r -u 56 kind number status program || ((${#pids[@]})); do
    case $kind in
      started) pids=("$number" ${pids[@]+"${pids[@]}"}) ;; # a later one may write to an earlier one
      failed) failure=1 _qz_status=$status && _qz_log background "$number" "$status" "$program" ;;
      '')
        for pid in "${pids[@]}"; do
          _qz_await_output "$pid"
          _qz_log_output awaited "$pid"
        done
        pids=()
        ;;
    esac
  done
  [[ ! $failure ]]
}

_qz_keep_status() {
  return "$_qz_status"
}

_qz_echo_of_dash() {
  echo() {
    local IFS=' '
    if [[ ${1-} == -n ]]; then
      shift
      builtin printf %b "$*"
    else
      builtin printf '%b\n' "$*"
    fi
  }
}

builtin printf '%15s\n' '' 2>/dev/null >&58 || :
shopt -u inherit_errexit 2>/dev/null
set -E -o pipefail
trap '{ _qz_failed "$LINENO" "${#PIPESTATUS[@]}" || :; } 2>/dev/null' ERR
