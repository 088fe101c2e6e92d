"""The holder: one small process that is the parent of a daemon's commands, and outlives that daemon.

Only a parent can learn an exit status. The holder starts commands, keeps their output, ends them when it is told to
or a deadline passes, and reports. It judges a command only to tell its clean-up. It imports only the standard library,
the mask and the step log's reader, and its own code at its start, since an upgrade may remove those files.

Only the daemon that started it talks to it, over a socket, so a short command costs no file. Secrets come that way too,
never on a command line or the disk.

A result is the holder's until it is committed. When its daemon goes, it writes the files of `handover.py`. Until those
are complete nobody judges its attempts, or a retry could start beside one. Then `scheduler/takeover.py` adopts them.
"""
