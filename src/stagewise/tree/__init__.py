"""Grow a tree: everything about its nodes. A back end owns the rows, and reports their sums."""
