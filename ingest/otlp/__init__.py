"""Taking OTLP exports: the part that needs the database, since one call can be spread over several exports."""
