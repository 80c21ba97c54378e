"""A weight-stationary systolic array."""
