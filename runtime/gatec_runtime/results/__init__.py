"""What a run gives back: verdicts, output files, reports and checkpoints."""
