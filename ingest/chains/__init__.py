"""Chains: which attempts are tries at one operation, and what part each plays."""
