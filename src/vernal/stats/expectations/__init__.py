"""The average of a function that may jump, as `expect` takes it."""
