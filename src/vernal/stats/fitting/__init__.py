"""Maximum likelihood for the continuous names. It runs on the host, in float64."""
