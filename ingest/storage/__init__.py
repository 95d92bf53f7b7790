"""The write path into Postgres."""
