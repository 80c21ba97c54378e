"""Partitioning: each instance, and each bit of the top's own logic, gets a part."""
