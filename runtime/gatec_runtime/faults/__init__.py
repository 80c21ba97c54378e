"""Fault campaigns: each lane runs the test with one fault, and is compared with the good machine."""
