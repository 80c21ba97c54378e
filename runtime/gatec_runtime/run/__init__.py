"""A whole run: its steps from options to results, its cycle loop, and stepping from Python."""
