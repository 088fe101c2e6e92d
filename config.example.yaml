# Runs as it is, with no network, root or secret:  make run
# Every key is in docs/configuration.md. After an edit:  quzenixd reload -c config.example.yaml

# timezone: Europe/Berlin            # by default the host's

web:
  listen: 127.0.0.1:8765             # the log says how to log in

# With no channels, alerts are only logged.
# channels:
#   mail:
#     type: smtp
#     host: mail.example.org
#     username: cron
#     password: ${file:smtp-password}
#     from: cron@example.org
#     to: [ops@example.org]
#   phone:
#     type: ntfy
#     url: https://ntfy.example.org/ops-alerts
#     token: ${env:NTFY_TOKEN}

jobs:
  hello:
    description: Always succeeds
    schedule: "@every 5s"
    command: echo "hello from $QUZENIXD_JOB"

  flaky:
    description: Fails at first, and succeeds on a retry
    schedule: "@every 10s"
    command: |
      if [ "$QUZENIXD_ATTEMPT" = 1 ]; then echo "the database is busy"; exit 75; fi
      echo done
    retry_delay_seconds: 2           # exit code 75 means "try again"

  broken:
    description: Never succeeds, and raises one alert however often it fails
    schedule: "@every 10s"
    command: echo "no space left on /backup" >&2; exit 1
    retry_on: any
    max_retries: 2
    retry_delay_seconds: 1
    backoff: linear

  # backup:
  #   schedule: "30 2 * * *"
  #   command: pg_dump --format=custom --file=/var/backups/app.dump app
  #   env: {PGPASSWORD: "${file:db-password}"}
  #   timeout_seconds: 2h
  #   retry_on: any
  #   backoff: exponential
  #   runbook: https://wiki.example.org/backup

  # invoices:
  #   schedule: "*/5 * * * *"
  #   url: https://app.example.org/cron/invoices
  #   method: POST
  #   headers: {Authorization: "Bearer ${env:APP_TOKEN}"}
  #   retry_on: transient
  #   notify_after_failures: 2
