"""Trials: the same requests sent to several models, and judged like any other traffic."""
