"""Log files, read as records in constant memory."""
