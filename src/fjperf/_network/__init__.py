"""Closed networks with named stations."""
