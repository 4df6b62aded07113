"""Modules, their partition and the batch-axis invariant. Internal: import these from `vernal`."""
