"""The answers behind the diagnosis pages. The read API gives the same ones."""
