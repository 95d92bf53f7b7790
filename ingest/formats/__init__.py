"""Wire formats: a record in any provider's shape becomes one Exchange."""

from ingest.formats.reader import read

__all__ = ["read"]
