"""Scheduling: the blocks' functions become kernels, and a cycle becomes one fixed list of steps for each part."""
