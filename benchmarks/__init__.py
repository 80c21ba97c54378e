"""Measurements of gatec. docs/performance.md gives their methods and results."""
