"""The parts of `check_distribution`. Internal."""
