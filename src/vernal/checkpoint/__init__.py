"""Saving and loading pytrees. The public names are `vernal.save` and `vernal.load`."""
