"""The `toolvitals` command. Its subcommands are in `commands`, and the modules here read and print for them."""

import argparse
import atexit
import gc
import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from dashboard.config.environment import SetupError

COMMANDS = {
    "serve": ("serve", "Run everything: Postgres, the web server and the jobs"),
    "key": ("key", "Create an API key"),
    "import": ("import_logs", "Load call logs into a project"),
    "check": ("check", "Judge a log with no server or database"),
    "trial": ("trial", "Send the requests in a file to several models and compare them"),
    "demo": ("demo", "Fill the demo project, if it is not there yet"),
    "backup": ("backup", "Save all data to one file, while Toolvitals runs"),
    "restore": ("restore", "Load a backup into a new data folder or an empty database"),
    "web": ("web", "Run the web server alone"),
    "worker": ("worker", "Run the job worker alone"),
    "beat": ("beat", "Run the job scheduler alone"),
    "migrate": ("migrate", "Bring the database up to date"),
    "rebuild": ("rebuild", "Add up the figures again from the stored attempts"),
    "django": ("django_admin", "Run one of Django's commands, such as changepassword"),
}


def main() -> NoReturn:
    # At exit Python would free every loaded class one by one, which takes a fifth of a short command's time.
    atexit.register(gc.freeze)
    # Importing, judging and linking each make tens of thousands of containers, and hardly any cycles.
    gc.set_threshold(10_000)
    parser = argparse.ArgumentParser(prog="toolvitals", description="A dashboard for the health of LLM tool calls.")
    parser.add_argument("--version", action="version", version=version("toolvitals"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        # Only the chosen command is imported, which keeps each one quick to start.
        if sys.argv[1:2] == [name]:
            module = import_module(f"dashboard.cli.commands.{module_name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args()
    try:
        sys.exit(args.run(args))
    except SetupError as error:
        sys.exit(f"toolvitals: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has gone. A normal exit would try to flush to it again.
        os._exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
