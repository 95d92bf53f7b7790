"""What the operator sets in the environment, checked once, with a hint for each mistake."""

import ipaddress
import os
import secrets
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit


class SetupError(Exception):
    """Toolvitals cannot go on. The message is one line that says what to do."""


def is_root() -> bool:
    return os.geteuid() == 0


def data_dir() -> Path:
    if chosen := os.environ.get("TOOLVITALS_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    if is_root():
        # Postgres will not run as root, and no other account can enter root's home.
        return Path("/var/lib/toolvitals")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/toolvitals"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "toolvitals"


def make_data_dir() -> Path:
    folder = data_dir()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o067:
            folder.chmod(0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except PermissionError as error:
        raise SetupError(f"Cannot write to {folder}. Set TOOLVITALS_DATA_DIR to a folder that you own.") from error
    except OSError as error:
        raise SetupError(f"Cannot use {folder}: {error.strerror}. Check TOOLVITALS_DATA_DIR.") from error
    return folder


def stored_secret(name: str) -> str:
    """A random value, made on first use and kept in the data folder."""
    path = make_data_dir() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(40))
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                # Another process starting at the same moment got there first, and its value stands.
                return path.read_text().strip()
    return path.read_text().strip()


def secret_key() -> str:
    chosen = os.environ.get("TOOLVITALS_SECRET_KEY")
    if chosen and len(chosen) < 32:
        raise SetupError("TOOLVITALS_SECRET_KEY is too short. Use 32 or more random characters.")
    return chosen or stored_secret("secret_key")


def _url(name: str, schemes: tuple[str, ...], example: str) -> str:
    value = os.environ.get(name, "").strip()
    try:
        parts = urlsplit(value)
        valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        valid = False
    if value and not valid:
        raise SetupError(f"{name} is not a valid address. Write it like {example}.")
    return value


def database_url() -> str:
    return _url("TOOLVITALS_DATABASE_URL", ("postgres", "postgresql"), "postgresql://user:password@host:5432/name")


def broker_url() -> str:
    return _url("TOOLVITALS_BROKER_URL", ("redis", "rediss", "amqp", "amqps"), "redis://host:6379/0")


def public_url() -> str:
    url = _url("TOOLVITALS_PUBLIC_URL", ("http", "https"), "https://toolvitals.example.com").rstrip("/")
    if url and (urlsplit(url).path or not urlsplit(url).hostname):
        raise SetupError("TOOLVITALS_PUBLIC_URL needs a host and no path, like https://toolvitals.example.com.")
    return url


def webhook_allow() -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    entries = [entry.strip() for entry in os.environ.get("TOOLVITALS_WEBHOOK_ALLOW", "").split(",")]
    try:
        return [ipaddress.ip_network(entry, strict=False) for entry in entries if entry]
    except ValueError as error:
        raise SetupError(f"TOOLVITALS_WEBHOOK_ALLOW: {error}. Write it like 10.0.0.0/8,192.168.1.5.") from error


def validate() -> None:
    for setting in (database_url, broker_url, public_url, webhook_allow):
        setting()
