"""Running a model over members and rows. Internal: import these from `vernal`."""
