"""Cells from Liberty libraries."""
