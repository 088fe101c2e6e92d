"""Telling others: the delivery of alerts, jobs' pings and the heartbeat."""
