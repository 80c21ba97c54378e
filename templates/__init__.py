"""Jinja templates for the generated code."""
