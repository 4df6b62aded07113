"""Array-in, array-out numerical kernels. Internal."""
