"""Training. Internal: import these from `vernal`."""
