"""The holder: one small process that is the parent of a daemon's commands, and outlives that daemon.

Only a parent can learn an exit status. The holder starts commands, keeps their output, ends them when it is told to
or a deadline passes, and reports. It decides nothing. It imports only the standard library and the mask, and all of
that at its start, since an upgrade may remove its files.
"""
