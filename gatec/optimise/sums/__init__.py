"""Trace trees of adders back to the sums that they compute, and rebuild those as accumulators."""
