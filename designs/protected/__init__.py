"""A register whose alarm catches bit flips: see docs/faults.md."""
