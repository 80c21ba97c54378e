"""The text of the sources: preprocessing, places in it, and the limits on it."""
