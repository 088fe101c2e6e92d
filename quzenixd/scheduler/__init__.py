"""The loops that turn decisions into work. The daemon, `run` and `wrap` share them."""
