#!/usr/bin/env python
"""The `toolvitals` commands, and Django's own as `manage.py django COMMAND`."""

from dashboard.cli import main

if __name__ == "__main__":
    main()
