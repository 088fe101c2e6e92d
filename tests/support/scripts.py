"""Scripts, each with how it must end. `prune` prints "pruned", which no failing script may reach."""

from typing import NamedTuple

PROGRAMS = {
    "dump": "echo data",
    "broken": "echo half; exit 1",
    "code": 'exit "$1"',
    "prune": "echo pruned",
}


class Script(NamedTuple):
    command: str
    ends: str | None = None  # a healthy one's output, or a failing one's cause
    keys: dict = {}  # noqa: RUF012


RSYNC = {"success_codes": [0, 24]}
TOO_EARLY = ", before the last step (to allow it there: `{ … || [ $? = 24 ]; }`)"

HEALTHY = {
    "pipeline": Script("dump | cat | tr a-z A-Z", "DATA\n"),
    "line-sigpipe": Script("yes | head -1", "y\n"),
    "line-sigpipe-in-builtin": Script("while :; do echo y; done | head -1", "y\n"),
    "line-grep-finds-nothing": Script("dump | grep -v data | wc -l", "0\n"),
    "line-pgrep-finds-nothing": Script("pgrep -x no-such | xargs -r echo", ""),
    "line-grep-finds-nothing-in-its-input": Script("dump >in; LC_ALL=C grep never <in | wc -l", "0\n"),
    "loop-guard-is-false": Script("for n in 1 2; do [ $n = 2 ] && dump; done", "data\n"),
    "loop-search-finds-nothing": Script("for w in never data; do dump | grep $w; done", "data\n"),
    "loop-inner-guard-is-false": Script("for n in 1 2; do if true; then [ $n = 2 ] && dump; fi; done", "data\n"),
    "line-background": Script("dump & code 0 & wait", "data\n"),
    "line-background-then-a-step": Script("code 3 & wait; dump", "data\n"),
    "loop-ends-in-a-group": Script("for n in 1; do { dump; } done", "data\n"),
    "loop-list": Script("for n in $(echo 1) `dump`; do echo $n; done", "1\ndata\n"),
    "loop-list-is-empty": Script("for n in $(dump | grep never) $(ls *.none 2>/dev/null); do dump; done", ""),
    "loop-of-tries": Script("for n in 1 0; do sleep 0; code $n && break; done", ""),
    "loop-until-it-works": Script("n=2; until [ $n = 0 ]; do n=$((n - 1)); code $n; done", ""),
    "loop-allows-a-failure": Script("for n in 1 0; do code $n || echo left; done", "left\n"),
    "loop-then-a-step": Script("for n in 3 0; do code $n; done; echo $?", "3\n"),
    "loop-pass-has-a-good-code": Script("for n in 24 0; do code $n; done", "", RSYNC),
    "loop-runs-again": Script("f() { for n in $1; do code $n; done; }; f 3; f 0", ""),
    "wait-for-each": Script("dump & a=$!\ncode 0 & b=$!\nwait $a $b\nwait $(jobs -p)", "data\n"),
    "wait-for-killed-jobs": Script("sleep 9 & a=$!\ncode 0 & b=$!\nkill $a\nwait $a $b 2>/dev/null", ""),
    "line-goes-on": Script("broken | cat; echo next", "half\nnext\n"),
    "line-last-stage-goes-on": Script("dump | code 2 && prune; echo next", "next\n"),
    "line-status-is-read": Script("broken | cat >/dev/null && prune; echo $?", "1\n"),
    "line-or": Script("broken | cat >/dev/null || echo handled", "handled\n"),
    "line-braces-are-text": Script("echo {a,b} | cat", "{a,b}\n"),
    "line-last-stage-code": Script("dump | { cat; code 24; }", "data\n", RSYNC),
    "line-last-step-code": Script("dump && code 24", "data\n", RSYNC),
    "line-guard-code": Script("test -f absent && prune", "", {"success_codes": [0, 1]}),
    "line-imported-lock": Script("exec 9>l; flock 9; flock -E 199 -n l dump && prune", "", {"success_codes": [0, 199]}),
    "own-shell": Script("broken | cat\necho next", "half\nnext\n", {"shell": "/bin/sh"}),
    "line-question-is-the-last-stages": Script("{ echo OK; code 23; } | grep -q OK || prune", ""),
    "closed-pipe-in-other-words": Script(
        "seq 100000 | xargs -n 9 echo 2>/dev/null | head -1\n:", "1 2 3 4 5 6 7 8 9\n"
    ),
    "search-keeps-its-answer": Script(
        "if dump | grep ERROR | cat; then prune; fi\npgrep -x no-such | cat || echo down", "down\n"
    ),
    "search-keeps-its-status": Script("set +e\ndump | grep no | cat\necho ${PIPESTATUS[*]}", "0 1 0\n"),
    "search-in-background": Script("grep no /dev/null &\nwait\necho next", "next\n"),
    "last-argument": Script(
        'mkdir -p out && cd "$_" && basename "$PWD"\ndump | cat && echo ${PIPESTATUS[*]}', "out\ndata\n0 0\n"
    ),
    "status-in-substitution": Script("x=$(code 3; echo $?)\nexport T=$(tty)\necho $x", "3\n"),
    "process-substitution": Script("cat <([ -f no ] && prune; echo next)\n:", "next\n"),
    "clean-up-goes-on": Script("tidy() {\n  false && prune\n  echo tidy\n}\ntrap tidy EXIT", "tidy\n"),
    "own-text-is-no-process": Script("if pgrep -f no-such-daemon-7; then prune; fi\n:", ""),
    "own-file": Script('#!/bin/bash\nmain() { basename "$0"; }\n[[ ${BASH_SOURCE[0]} == "$0" ]] && main', "own-file\n"),
    "own-file-again": Script('#!/bin/bash\n[ -z "$NICED" ] && NICED=1 exec nice "$0"\nyes | head -1', "y\n"),
    "trace-by-name": Script("#!/bin/bash -x\n: a", "++ : a\n"),
    "sigpipe": Script("seq 1000000 | sort -n | head -1\necho next", "1\nnext\n"),
    "sigpipe-last": Script("echo first\nyes | head -1", "first\ny\n"),
    "sigpipe-strict-mode": Script("set -euo pipefail\nIFS=$'\\n\\t'\nx=$(yes | head -1)\necho $x", "y\n"),
    "sigpipe-in-function": Script("many() { seq 1000000; echo more; }\nmany | head -1", "1\n"),
    "sigpipe-in-question": Script("if yes | grep -q y; then echo found; fi\n:", "found\n"),
    "sigpipe-in-backticks": Script("x=`yes | head -1`\necho $x", "y\n"),
    "sigpipe-own-trap": Script("set -E\ntrap 'echo trapped; exit 1' ERR\nyes | head -1", "y\n"),
    "grep-finds-nothing": Script("dump | LC_ALL=C grep never | cat\necho next", "next\n"),
    "if": Script("if broken && prune; then :; else echo no; fi\necho next", "half\nno\nnext\n"),
    "while-until-not": Script(
        "while false; do :; done\nuntil true; do :; done\n! false\n! true && prune\necho next", "next\n"
    ),
    "or": Script("false || echo one\nfalse && prune || echo two", "one\ntwo\n"),
    "guards": Script(
        "[ -f no ] && prune\ntest -f no && prune\n[[ a == b ]] && prune\n((0)) && prune\ndump | grep -q no && prune\n"
        "cmp -s /bin/sh /dev/null && prune\npgrep -x no-such && prune\ncommand -v no-such >/dev/null && prune\necho next",
        "next\n",
    ),
    "guard-last": Script("echo first\n[ -f absent ] && prune", "first\n"),
    "guard-ends-function": Script('log() { [ -n "$V" ] && echo "$@"; }\nlog x\necho next', "next\n"),
    "guard-ends-loop": Script("seq 2 | while read n; do [ $n = 1 ] && echo one; done\necho next", "one\nnext\n"),
    "guard-in-group": Script("{ [ -f a1 ] || [ -f b1 ]; } && prune\necho next", "next\n"),
    "guard-function": Script('have() { command -v "$1" >/dev/null; }\nhave no-such && prune\necho next', "next\n"),
    "guard-switch": Script("DRY=false\n$DRY && prune\nWET=true\n$WET && echo wet\n$DRY && prune", "wet\n"),
    "predicate-keeps-its-answer": Script("f() { [ -f no ] && dump; }\nif f; then prune; fi\necho next", "next\n"),
    "and-exit": Script("broken >/dev/null && exit 3\necho next", "next\n"),
    "and-break": Script("for n in 1 0; do code $n && echo ok && break; echo again; done\n:", "again\nok\n"),
    "and-continue": Script("for n in 0 1; do code $n && { echo skip; continue; }; echo $n; done\n:", "skip\n1\n"),
    "and-over-lines": Script("dump &&  # why\n  dump \\\n  && echo next", "data\ndata\nnext\n"),
    "here-document": Script(
        "cat <<E | tr a-z A-Z && cat <<-'F'\na && b | c\nE\n\t$(d) | e\n\tF\necho next", "A && B | C\n$(d) | e\nnext\n"
    ),
    "here-document-in-substitution": Script('export X=$(cat <<E\nit\'s )\nE\n)\necho "$X"', "it's )\n"),
    "quoted": Script("echo 'a && b' \"c | d\" e\\|f # g && h\necho $'i\\'|'", "a && b c | d e|f\ni'|\n"),
    "case": Script(
        "case b in a|b) dump | cat;; *) prune;; esac\nx=$(case a in a) echo x;; esac); echo $x", "data\nx\n"
    ),
    "set-plus-e": Script(
        "set +e\nbroken && prune\necho $?\nbroken | cat\necho ${PIPESTATUS[*]}", "half\n1\nhalf\n1 0\n"
    ),
    "set-plus-e-substitution": Script("set +e\nx=$(false; echo on)\necho $x", "on\n"),
    "pipefail-off": Script("set +o pipefail\nbroken | cat", "half\n"),
    "status-is-kept": Script("code 3 || x=$(echo $?)\necho $x\ncode 4 || echo $? | cat", "3\n4\n"),
    "substitution-as-argument": Script("echo $(false; echo on)\necho next", "on\nnext\n"),
    "substitution-in-a-message": Script('echo "size: $(code 3)"\necho next', "size: \nnext\n"),
    "substitution-finds-nothing": Script(
        "touch a1 $(dump | grep no) $(ls no-* 2>/dev/null) $(command -v no-such) $([ -f no ] && dump)\n"
        'ls a1\n[ -z "$(code 3)" ]\n: "$(diff /bin/sh /dev/null)"',
        "a1\n",
    ),
    "substitution-keeps-the-status": Script('code 3 || expr "$?" + "$(echo 1)"\n:', "4\n"),
    "substitution-keeps-the-job": Script("sleep $(echo 9) &\nsleep 0.2; cat /proc/$!/comm; kill $!", "sleep\n"),
    "substitution-keeps-its-words": Script(
        'for w in $(echo a b) "$(echo c d)"; do echo "$w"; done\ncase a in a) ;; $(broken)) ;; esac', "a\nb\nc d\n"
    ),
    "substitutions-around-here-documents": Script(
        "x=$(cat - $(echo /dev/null) <<E\na\nE\necho b\n)\ny=$(cat - <(dump) <<E\nc\nE\n)\n"
        'z=$(expr "$(cat <<E\nd\nE\n)"; echo e)\necho $x $y $z $(grep f <<E\nf\nE\n) | cat',
        "a b c data d e f\n",
    ),
    "substitution-searches-anywhere": Script(
        "set -euo pipefail\n: $(pgrep -x no-such | head -1) $(cd . && dump | grep no | sort)\n"
        "sort <(grep no /dev/null; dump | grep a) <(dump | grep no | sort)\n: $(seq 99999 | grep 1 | head -1)",
        "data\n",
    ),
    "substitution-says-no": Script(
        ": $(diff /bin/sh /dev/null | wc -l) $(which no-such | head -1) $(getent passwd no-such | cut -d: -f6)\n"
        ": $(echo /dev/null | xargs grep -l no) $(find /dev/null -exec grep -l no {} +) $(ps -C no-such -o pid=)",
        "",
    ),
    "substitution-of-a-searching-function": Script(
        "errors() { grep no /dev/null; }\nfor e in $(errors); do prune; done\ncat <(errors)", ""
    ),
    "substitution-lists-no-match": Script(
        "exec 2>&-\nfor f in $(ls *.no); do prune; done\nrm -f $(ls -t no-*.gz | tail -n +8)", ""
    ),
    "substitution-picks-a-word": Script("dump $(code 1 && echo -v) $(dump | grep -q no && echo -n)\n:", "data\n"),
    "substitution-in-a-silenced-command": Script("rm -f $(code 1) 2>/dev/null\n: $(code 1 2>&-)", ""),
    "substitution-in-a-log": Script(
        'log() { echo "[$(date +x)] $*" | tee -a notes; }\nlog "size $(code 3)"\necho "a$(code 3)" | tee -a notes\n'
        "cat <<E\nb$(code 3)\nE",
        "[x] size \na\nb\n",
    ),
    "substitution-that-check-does-not-name": Script("exec 2>&-\ndump $(basename $UNSET) $(hostname -Z)", "data\n"),
    "substitution-reads-the-loops-input": Script("for w in $(cat); do echo $w; done <<<a\n:", "a\n"),
    "substitution-is-not-exported": Script('set -a\nwc -l <<<"$(seq 99999)"\ndump', "99999\ndata\n"),
    "substitution-as-a-default": Script(
        'A=a\n: "${A:-$(prune >&2)}" ${B:=$(dump)} ${C:-$(grep no /dev/null)}\nexport D=${D:-`dump`}\n'
        "expr ${#B} + ${#D} + $(($(echo 1) + 1))",
        "10\n",
    ),
    "substitution-in-arithmetic": Script(
        "n=$(($(grep -c no /dev/null) + $(cd . && dump | wc -l)))\necho $((n + $(dump >/dev/null && echo 1)))", "2\n"
    ),
    "here-documents-keep-their-text": Script(
        'sort <<E | cat &&\n\\$(broken) "$(dump)" \'`dump`\' ${A:-$(echo "a  b")} $(grep no /dev/null)$((1 + 1))\nE\n'
        "sort <<'E'; sort <<-F\n$(broken)\nE\n\t$(dump |\n\tcat) it's\n\tF\ncode 3 || sort <<E\n$? $(dump)\nE",
        "$(broken) \"data\" 'data' a  b 2\n$(broken)\ndata it's\n3 data\n",
    ),
    "question-with-a-closed-pipe": Script(
        "many() { seq 999999; }\nif many | cat | grep -q 1; then dump; fi\n! seq 999999 | grep -q 1 || dump\n"
        "seq 999999 | grep -q 1 && dump",
        "data\ndata\ndata\n",
    ),
    "question-with-a-failed-stage": Script("if broken | grep -q half; then prune; else echo down; fi\n:", "down\n"),
    "input-is-read": Script(
        "while read w; do cat <(echo $w); done < <(dump)\nmapfile -t a < <(dump | grep no)\ncat <(cat <<E\nx\nE\n)",
        "data\nx\n",
    ),
    "input-is-cut-short": Script(
        "head -1 <(yes)\nhead -1 <(seq 99999 | xargs -n 9 echo 2>/dev/null)\nsleep 0.2; cat <(dump)",
        "y\n1 2 3 4 5 6 7 8 9\ndata\n",
    ),
    "input-in-a-question": Script("cat <(code 3) || prune\nset +e\ncat <(code 3)\necho $?", "0\n"),
    "output-is-awaited": Script(
        "dump > >(sleep 0.1; cat >o1)\ndump | tee >(sleep 0.1; cat >o2) >/dev/null\ncat o1 o2", "data\ndata\n"
    ),
    "output-of-a-loop": Script("for n in 1 2; do echo $n; done > >(sleep 0.1; sort -r)\necho $n", "2\n1\n2\n"),
    "output-in-a-function": Script(
        "f() { tee >(sleep 0.1; wc -l) <<E >/dev/null && echo next\na\nE\n}\nf", "1\nnext\n"
    ),
    "output-behind-another": Script("dump > >(sleep 0.1; cat) 2> >(sleep 0.1; cat)\necho next", "data\nnext\n"),
    "output-finds-nothing": Script("dump > >(grep no)\ndump 2> >(grep -v noise >&2)", "data\n"),
    "output-of-the-script": Script("exec 3> >(cat >/dev/null)\ndump", "data\n"),
    "output-of-a-server": Script("sh -c 'sleep 99 & echo $! >o.pid' > >(cat)\nkill $(cat o.pid)\ndump", "data\n"),
    "output-keeps-the-job": Script("sleep 99 &\ndump > >(cat)\nkill $!", "data\n"),
    "output-keeps-the-status": Script("set +e\ncode 3 > >(cat)\necho $?", "3\n"),
    "output-in-a-question": Script("dump > >(cat; code 3) || prune\n:", "data\npruned\n"),
    "output-in-a-true-question": Script(
        "if dump > >(sleep 0.1; grep a; grep no); then echo next; fi\n:", "data\nnext\n"
    ),
    "output-in-a-trap": Script("f() { true > >(code 3); prune; }\ntrap f EXIT", "pruned\n"),
    "output-behind-exit": Script(
        "trap 'echo $? $word' EXIT\nmain() { word=last; dump; exit 0; }\nmain > >(sleep 0.3; cat)", "data\n0 last\n"
    ),
    "output-of-a-server-behind-exit": Script("main() { sleep 3 & exit 0; }\nmain > >(cat; code 3)", ""),
    "output-code-last": Script(":\ncode 24 > >(cat)", "", RSYNC),
    "assignments": Script(
        "f() { local a=$(dump) n=$(grep -c x /dev/null); echo $a $n; }\nf\na=1 b=$(echo $a)$(dump) printenv b",
        "data 0\n1data\n",
    ),
    "file-substitution": Script("echo kept >kept\nexport x=$(<kept)\necho $x", "kept\n"),
    "exit-trap": Script("trap 'echo bye' EXIT\ndump | cat\n( dump )", "data\ndata\nbye\n"),
    "err-trap-is-not-inherited": Script("trap 'echo trapped' ERR\necho $(false; echo on)", "on\n"),
    "background": Script("dump >/dev/null &\nsleep 0.1 && dump &\nwait\necho next", "data\nnext\n"),
    "background-killed": Script("sleep 99 &\nkill $!\nwait 2>/dev/null\necho next", "next\n"),
    "background-ignored": Script("false &\necho next", "next\n"),
    "exported-function": Script(
        "f() { dump | cat && echo $1; }\nexport -f f\necho x | xargs bash -c 'f $0'", "data\nx\n"
    ),
    "extglob": Script("shopt -s extglob\ncase ab in @(ab|cd)) echo yes;; esac", "yes\n"),
    "trace": Script("set -x\ntest a && : next", "++ test a\n++ : next\n"),
    "no-descriptor-leaks": Script(
        "exec 10>/dev/null\nls /proc/self/fd | cat; env | grep -c '^QUZENIXD_[HST][ET]\\|^_qz' || :",
        "0\n1\n10\n2\n3\n0\n",
    ),
    "stdin": Script("cat | tr a-z A-Z\necho $#", "IN\n0\n", {"stdin": "in\n"}),
    "code-last": Script("dump\ncode 24", "data\n", RSYNC),
    "code-last-stage": Script("dump\ndump | code 24", "data\n", RSYNC),
    "code-last-in-function": Script(
        "main() {\n  dump\n  if true; then (cd . && code 24); fi\n}\nmain", "data\n", RSYNC
    ),
    "code-of-exit": Script("code 24 || exit\nprune", "", RSYNC),
    "code-of-exec": Script("dump\nexec code 24\nprune", "data\n", RSYNC),
    "code-allowed-earlier": Script("{ code 24 || [ $? = 24 ]; }\necho next", "next\n", RSYNC),
    "python": Script("#!/usr/bin/env python3\nimport sys\nprint(sys.stdin.read(), 6 * 7)", "in 42\n", {"stdin": "in"}),
    "bash-by-name": Script("#!/usr/bin/env bash\necho {a,b}", "a b\n"),
    "long": Script(
        "dump | cat >/dev/null && : \n" * 20 + "if false; then\n" + "a | b && c\n" * 3000 + "fi\necho next", "next\n"
    ),
}

FAILING = {
    "line-stage-under-a-lock": Script("flock -E 0 -n l broken | cat", "exit code 1 from broken"),
    "line-stage": Script("broken | gzip >x.gz", "exit code 1 from broken"),
    "line-middle-stage": Script("dump | code 3 | cat && prune", "exit code 3 from code"),
    "line-stage-costs-a-step": Script("dump | code 3 | cat && prune; echo next", "exit code 3 from code"),
    "line-last-stage": Script("dump | code 2", "exit code 2"),
    "line-grep-error": Script("grep x absent | cat", "exit code 2 from grep"),
    "line-grep-without-its-input": Script("grep x <absent | cat", "exit code 1 from grep"),
    "line-last-grep": Script("dump | grep never", "exit code 1"),
    "line-stage-killed": Script("sh -c 'kill -9 $$' | cat", "exit code 137 from sh"),
    "line-in-substitution": Script("x=$(broken | cat) && prune", "exit code 1 from broken"),
    "line-ampersand-redirection": Script("broken &>/dev/null", "exit code 1"),
    "line-guard": Script("test -f absent && prune", "exit code 1"),
    "line-code-in-stage": Script("code 24 | cat", "exit code 24 from code" + TOO_EARLY, RSYNC),
    "line-code-before-and": Script("code 24 && prune", "exit code 24 from code" + TOO_EARLY, RSYNC),
    "line-code-hides-stage": Script("code 1 | code 24", "exit code 1 from code", RSYNC),
    "step": Script("dump\nbroken\nprune", "exit code 1 on line 2"),
    "same-line": Script("dump\nbroken; prune", "exit code 1 on line 2"),
    "after-a-question": Script("f() { broken | cat; }\nf || :\nbroken\nprune", "exit code 1 on line 3"),
    "search-with-a-way-out": Script("x=$(dump | grep no | cat) || exit 3\nprune", "exit code 3 on line 1"),
    "search-under-own-pipefail": Script(
        "set -o pipefail\nx=$(dump | grep no | cat)\nprune", "exit code 1 from grep on line 2"
    ),
    "stage-of-a-question": Script("broken | grep -q data && dump\nprune", "exit code 1 from broken on line 1"),
    "background-with-a-trap": Script("trap 'kill 0' INT\ncode 3 &\nkill -0 $$\nwait\nprune", "exit code 3 on line 2"),
    "own-file-fails": Script('#!/bin/bash\n: "$0"\nbroken && dump\nprune', "exit code 1 on line 3"),
    "own-file-fails-again": Script(
        '#!/bin/bash\n[ "$A" ] || A=1 exec "$0"\nbroken && dump\nprune', "exit code 1 on line 2"
    ),
    "no-file-for-its-name": Script('f() { dump; }\n[[ $BASH_SOURCE == "$0" ]] && f', "exit code 1"),
    "line-redirection": Script("dump | cat >absent/x", "exit code 1", {"success_codes": [0, 1]}),
    "redirection": Script("dump\ndump >absent/x", "exit code 1 on line 2", {"success_codes": [0, 1]}),
    "not-found": Script("\n\nno-such-program\nprune", "exit code 127 on line 3"),
    "stage": Script("dump\nbroken | gzip >y.gz\nprune", "exit code 1 from broken on line 2"),
    "stage-over-lines": Script("dump |\n  code 3 |\n  cat\nprune", "exit code 3 from code on line 2"),
    "and": Script("broken && dump\nprune", "exit code 1 on line 1"),
    "and-middle": Script("cd . && dump &&\n  code 2 &&\n  dump\nprune", "exit code 2 on line 2"),
    "and-after-guard": Script("[ -d . ] && broken && dump\nprune", "exit code 1 on line 1"),
    "and-after-or": Script("false || broken && dump\nprune", "exit code 1 on line 1"),
    "and-pipeline": Script("broken | cat >/dev/null && dump\nprune", "exit code 1 from broken on line 1"),
    "and-cd": Script("cd absent && dump\nprune", "exit code 1 on line 1"),
    "and-variable": Script("TOOL=broken\n$TOOL && dump\nprune", "exit code 1 on line 2"),
    "and-function": Script("f() {\n  broken\n  prune\n}\nf && dump", "exit code 1 on line 2"),
    "and-group": Script("{ broken; prune; } && dump\n:", "exit code 1 on line 1"),
    "and-here-document": Script("code 3 <<E && dump\ntext\nE\nprune", "exit code 3 on line 1"),
    "test-after-work-last": Script(":\ndump && test -s absent && prune", "exit code 1"),
    "assertion": Script("test -s absent\nprune", "exit code 1 on line 1"),
    "here-document-stage": Script("cat <<E | code 3 | cat\ntext\nE\nprune", "exit code 3 from code on line 1"),
    "loop": Script("for n in 0 3 0; do\n  code $n && dump\ndone\nprune", "exit code 3 on line 2"),
    "loop-in-pipeline": Script("seq 2 | while read n; do\n  broken\n  prune\ndone\nprune", "exit code 1 on line 2"),
    "function-as-stage": Script("f() { broken; prune; }\nf | cat\nprune", "exit code 1 from f on line 2"),
    "subshell": Script("(\n  broken && dump\n  prune\n)\nprune", "exit code 1 on line 2"),
    "branch": Script("if true; then\n  broken && dump\nfi\nprune", "exit code 1 on line 2"),
    "assignment": Script("x=$(broken)\nprune", "exit code 1 on line 1"),
    "assignment-first-step": Script("x=$(broken; dump)\nprune", "exit code 1 on line 1"),
    "assignment-first-of-two": Script('x="$(broken)-$(dump)"\nprune', "exit code 1 on line 1"),
    "assignment-export": Script("export x=`broken`\nprune", "exit code 1 on line 1"),
    "assignment-local": Script("f() {\n  local x=$(broken | cat)\n  prune\n}\nf", "exit code 1 from broken on line 2"),
    "assignment-prefix": Script("PASS=$(broken) prune\n:", "exit code 1 on line 1"),
    "argument": Script('dump\nprune "$(broken)/"', "exit code 1 on line 2"),
    "argument-stage": Script("prune `broken | cat`\n:", "exit code 1 on line 1"),
    "argument-written": Script('echo "$(broken)" >x.sql\nprune', "exit code 1 on line 1"),
    "argument-piped": Script('echo "$(broken)" | cat\nprune', "exit code 1 from echo on line 1"),
    "argument-written-by-a-group": Script('{ echo "$(broken)"; } >x.sql\nprune', "exit code 1 on line 1"),
    "argument-grep-error": Script("prune $(grep x absent)\n:", "exit code 2 on line 1"),
    "argument-code": Script(":\nprune $(code 24)", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "argument-grep-error-in-a-stage": Script("prune $(grep x absent | sort)\n:", "exit code 2 on line 1"),
    "argument-lists-no-folder": Script("prune $(ls absent)\n:", "exit code 2 on line 1"),
    "argument-bad-date": Script('prune $(date -d "x$HOME")\n:', "exit code 1 on line 1"),
    "default": Script(':\n: "${A:=$(code 3)}"\nprune', "exit code 3 on line 2"),
    "default-exported": Script("export A=${A:-$(code 3)}\nprune", "exit code 3 on line 1"),
    "default-assigned": Script("A=${A:-$(code 3)}\nprune", "exit code 3 on line 1"),
    "in-arithmetic": Script("n=$(($(code 3) + $(echo 1)))\nprune", "exit code 3 on line 1"),
    "in-arithmetic-before-and": Script("n=$(($(code 3 && dump) + 1))\nprune", "exit code 3 on line 1"),
    "argument-function": Script("f() { [ -d . ] || dump; code 1; }\nprune $(f)", "exit code 1 on line 2"),
    "in-a-here-document": Script(":\nprune <<E\nid = '$(code 3)'\nE", "exit code 3 on line 2"),
    "in-a-here-document-written": Script("cat >x.conf <<-E &&\n\t`code 3`\n\tE\nprune", "exit code 3 on line 1"),
    "in-a-here-document-of-a-loop": Script(
        "while read a; do :; done <<E\n$(code 3)\nE\nprune", "exit code 3 on line 1"
    ),
    "in-a-here-document-over-lines": Script("sort <<E\n$(dump |\ncode 3)\nE\nprune", "exit code 3 on line 2"),
    "loop-list": Script("for db in $(code 3); do dump; done\nprune", "exit code 3 on line 1"),
    "here-string": Script('cat <<<"$(broken)"\nprune', "exit code 1 on line 1"),
    "input": Script("sort <(dump) <(broken)\nprune", "exit code 1 on line 1"),
    "input-of-a-loop": Script("while read db; do\n  dump | cat\ndone < <(broken)\nprune", "exit code 1 on line 3"),
    "input-stage": Script(":\nmapfile -t a < <(code 3 | cat)\nprune", "exit code 3 on line 2"),
    "input-before-a-search": Script("cat <(code 3 | grep no)\nprune", "exit code 3 on line 1"),
    "input-first-step": Script("cat <(broken; prune)\nprune", "exit code 1 on line 1"),
    "input-last": Script(":\ncat <(code 24)", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "input-before-and": Script("cat <(broken) && prune\n:", "exit code 1 on line 1"),
    "output": Script("dump > >(cat; sleep 0.1; code 3)\nprune", "exit code 3 on line 1"),
    "output-last": Script(":\ndump > >(cat; code 24)", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "output-stage": Script("dump > >(cat | code 3 | cat)\nprune", "exit code 3 on line 1"),
    "output-of-a-group": Script("{ dump; dump; } > >(cat; code 3)\nprune", "exit code 3 on line 1"),
    "output-of-a-failure": Script("code 3 > >(cat)\nprune", "exit code 3 on line 1"),
    "output-of-a-failing-function": Script("f() { code 3; prune; }\nf > >(cat)\nprune", "exit code 3 on line 1"),
    "output-closes-its-pipe": Script("yes | tee >(code 3) | wc -l\nprune", "exit code 3 from code on line 1"),
    "output-before-or": Script("dump > >(cat; sleep 0.1; code 3) || exit 9\nprune", "exit code 9 on line 1"),
    "output-negated": Script("if ! { dump; } > >(cat; code 3); then exit 9; fi\nprune", "exit code 9 on line 1"),
    "output-before-exit": Script("dump > >(cat; code 3) && exit 0\nexit 9", "exit code 9 on line 2"),
    "output-left-by-exit": Script(
        "trap 'exit 0' EXIT\nmain() { dump; exit 0; }\nmain > >(cat; sleep 0.1; code 3)", "exit code 3 on line 3"
    ),
    "output-left-with-a-good-code": Script(
        "{ dump; exit 0; } > >(cat; code 24)\nprune", "exit code 24 on line 1" + TOO_EARLY, RSYNC
    ),
    "output-left-by-return": Script("f() { { dump; return; } > >(cat; code 3); }\nf", "exit code 3 on line 1"),
    "line-output-before-or": Script("dump | tee >(cat; code 3) || exit 9", "exit code 9"),
    "line-output": Script("dump | tee >(cat; code 3) && prune", "exit code 3"),
    "set-e-again": Script("set +e\nfalse\nset -e\nbroken && dump\nprune", "exit code 1 on line 4"),
    "set-plus-e-last": Script("set +e\ndump\ncode 3", "exit code 3"),
    "exit": Script("dump\nexit 3", "exit code 3 on line 2"),
    "exit-trap": Script("trap 'echo bye' EXIT\nbroken && dump\nprune", "exit code 1 on line 2"),
    "exit-trap-hides": Script("trap 'exit 0' EXIT\ncode 3\nprune", "exit code 3 on line 2"),
    "exit-trap-keeps": Script("trap 'true; exit' EXIT\nexit 3", "exit code 3 on line 2"),
    "err-trap": Script("trap 'exit 9' ERR\nbroken && dump\nprune", "exit code 9 on line 2"),
    "err-trap-removed": Script("trap - ERR\ncode 24\nprune", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "background": Script("dump &\ncode 3 &\nwait\nprune", "exit code 3 on line 2"),
    "background-by-pid": Script("code 3 &\nwait $!\nprune", "exit code 3 on line 2"),
    "background-by-pids": Script("code 3 & a=$!\ndump & b=$!\nwait $a $b\nprune", "exit code 3 on line 3"),
    "background-by-array": Script(
        'for n in 3 0; do code $n & pids+=($!); done\nwait "${pids[@]}"\nprune', "exit code 3 on line 2"
    ),
    "background-by-jobs": Script("code 3 &\ndump &\nsleep 0.2\nwait $(jobs -p)\nprune", "exit code 3 on line 1"),
    "line-background": Script("code 3 & dump & wait && prune", "exit code 3 from wait"),
    "line-background-by-pids": Script("code 3 & a=$!; dump & wait $a $!", "exit code 3"),
    "loop-pass": Script("for n in 3 0; do code $n; done", "exit code 3"),
    "loop-pass-before-and": Script("for n in 3 0; do code $n | cat; done && prune", "exit code 3"),
    "loop-pass-behind-a-guard": Script("for n in 3 0; do [ -n $n ] && code $n && dump; done", "exit code 3 from code"),
    "loop-pass-in-a-subshell": Script("for n in 3 0; do ( cd . && code $n ); done", "exit code 3"),
    "line-loop-list": Script("for n in $(code 3); do dump; done && prune", "exit code 3"),
    "loop-list-is-cut": Script("for n in $(echo 1; code 3 | cat); do [ -e $n ] && dump; done", "exit code 3 from code"),
    "loop-input": Script("while read -r n; do dump; done < <(code 3)", "exit code 3"),
    "loop-in-a-loop": Script("for m in 3 0; do for n in $m 0; do code $n; done; done", "exit code 3"),
    "loop-that-reads": Script("printf '3\\n0\\n' | while read -r n; do code $n; done", "exit code 3"),
    "loop-as-a-stage": Script("for n in 3 0; do code $n; done | cat", "exit code 3"),
    "loop-good-code-hides-none": Script("for n in 24 3; do code $n; done", "exit code 3", RSYNC),
    "arithmetic": Script("echo $((1 / 0))\nprune", "exit code 1"),
    "syntax": Script("prune\nif true; then", "exit code 2"),
    "here-document-never-ends": Script("cat <<E\n  text\n  E\ndump", "exit code 2"),
    "code-earlier": Script("code 24\nprune", "exit code 24 on line 1" + TOO_EARLY, RSYNC),
    "code-same-line": Script(":\ncode 24; prune", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "code-in-loop": Script(":\nfor n in 24 0; do code $n; done", "exit code 24 on line 2" + TOO_EARLY, RSYNC),
    "code-in-stage": Script(":\ncode 24 | cat", "exit code 24 from code on line 2" + TOO_EARLY, RSYNC),
    "code-of-subshell": Script("(exit 24)\nprune", "exit code 24 on line 1" + TOO_EARLY, RSYNC),
    "code-hides-stage": Script(":\ncode 1 | code 24", "exit code 1 from code on line 2", RSYNC),
    "zero-is-no-success": Script("dump\ndump", "exit code 0", {"success_codes": [1]}),
    "sh-by-name": Script("#!/bin/sh\nbroken | cat && dump\nprune", "exit code 1 from broken on line 2"),
    "bash-by-name": Script("#!/bin/bash -u\nbroken && dump\nprune", "exit code 1 on line 2"),
    "python": Script("#!/usr/bin/env python3\nraise SystemExit(3)", "exit code 3"),
    "no-interpreter": Script("#!/no/such\nprune", "exit code 127"),
}
