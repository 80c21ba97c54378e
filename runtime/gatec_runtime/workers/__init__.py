"""The parts and copies of a running chip: where each runs, and how the launcher reaches it."""
