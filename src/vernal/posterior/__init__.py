"""Sampling the weights of a network. Internal: import `sample_posterior` from `vernal`."""
