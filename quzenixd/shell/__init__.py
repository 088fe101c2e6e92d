"""What fails a command: the grammar of the shell, and the changes that make bash notice each failure.

`bash -e -o pipefail` misses some failures and invents others, so `strict.py` changes a script before it runs. The
script logs its failures and its last step, and `step_log.py` judges that log.
"""
