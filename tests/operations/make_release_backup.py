"""Writes this release's backup for later releases to open: `python -m tests.operations.make_release_backup`.

Run it once, just before a release. Everything in the backup is made up, its keys and password included.
"""

import json
import socket
from importlib.metadata import version
from pathlib import Path

from tests.operations.traffic import Visitor
from tests.records import BROKEN, STRING, chat, error
from tests.server import Server

BACKUPS = Path(__file__).parents[1] / "data/backups"
READS = ("metrics", "attempts/first", "attempts/second", "groups", "rules", "channels")


def records():
    def at(second):
        return {"timestamp": f"2026-01-05T09:00:{second:02}Z", "latency_ms": 100 + second, "session_id": "s-1"}

    return [
        chat("first", BROKEN, chain_id="order", tags={"team": "sales"}, **at(0)),
        chat("second", chain_id="order", **at(5)),
        chat("string", STRING, **at(10)),
        chat("empty", None, **at(15)),
        error("limited", **at(20)),
    ]


def main():
    file = BACKUPS / f"{version('toolvitals')}.zip"
    BACKUPS.mkdir(exist_ok=True)
    with Server("--workers", "1") as server, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        shop = server.project("Shop")
        owner = Visitor(server.url).set_up(server.setup_link())
        assert owner.submit("/p/shop/settings/data", action="keep", body_days=36_500).status_code == 302
        shop.send(records())
        shop.settle()

        def create(resource, **fields):
            return shop.http.post(f"/api/v1/{resource}", json=fields).raise_for_status().json()

        channel = create("channels", name="On call", url=f"http://127.0.0.1:{unused.getsockname()[1]}/hook")
        create("rules", name="Broken JSON", metric="parse_failure_rate", above=0.1, channels=[channel["id"]])
        known = {"key": shop.key, "secret": channel["secret"], "reads": {name: shop.read(name) for name in READS}}
        file.unlink(missing_ok=True)
        server.run("backup", file, check=True)
    file.chmod(0o644)
    file.with_suffix(".json").write_text(json.dumps(known, indent=1) + "\n")
    print(f"Wrote {file}")


if __name__ == "__main__":
    main()
