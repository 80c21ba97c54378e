"""Assemble a bundle, and put it in its folder."""
