"""JAX's transforms for pytrees with leaves of any kind. Internal: import them from `vernal`."""
