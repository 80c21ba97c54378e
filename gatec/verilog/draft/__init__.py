"""A module while it is being built, and the steps that finish it."""
