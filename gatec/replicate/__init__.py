"""Replication: a tree of modules becomes blocks, each compiled once, and tables that wire their instances."""
