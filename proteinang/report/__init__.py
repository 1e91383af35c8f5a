"""Stored results, rendered as HTML."""
