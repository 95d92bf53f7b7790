"""Rollups of the attempts, and the figures read from them."""
