"""Exports beside their netlists, under the same testbenches."""
