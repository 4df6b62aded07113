"""Expectations of functions that may be discontinuous, for `expect`."""
