"""Every sentence about jobs, runs and incidents: for the log, alerts, the command line and the page."""
