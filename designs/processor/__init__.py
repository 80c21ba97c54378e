"""The small processor of the tutorial. Its adder has a bug, on purpose."""
