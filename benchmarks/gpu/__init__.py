"""The one command for a machine with a real GPU: prepare.py packs it, and run.py runs it. See docs/gpu.md."""
