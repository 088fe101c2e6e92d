"""The API on the control socket and on TCP, the pages, the pings and the metrics."""
