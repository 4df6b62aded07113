"""Ready-made networks. Internal: import these from `vernal.nn`."""
