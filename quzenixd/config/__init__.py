"""From YAML files to a frozen Config, and from a crontab to YAML.

There is no validation library, because the reader needs the text as typed and its line, and pydantic would add 8 MiB
to the daemon.
"""
