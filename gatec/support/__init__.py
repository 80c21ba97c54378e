"""Helpers that know nothing of chips."""
