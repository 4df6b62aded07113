"""Maximum likelihood for the continuous distributions. It runs on the host, in float64."""
