"""From YAML files to a frozen Config, and from a crontab to YAML."""
