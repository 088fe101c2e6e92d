"""The machine around the daemon: its clocks, processes, network, journal and service manager."""
