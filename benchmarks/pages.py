"""The time of every page and read call through HTTP, over 90 days of attempts in 200 series."""

import argparse
import re
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import quantiles

import httpx2
from playwright.sync_api import sync_playwright

from benchmarks import history
from tests.server import Client, Server

RANGES = {"1h": 1, "6h": 6, "24h": 24, "7d": 7 * 24, "30d": 30 * 24, "90d": 90 * 24}
_ACCOUNT = {"username": "benchmark", "password": "only-for-the-benchmark"}
_SIDES = {"by": "version", "baseline": "gpt-4o-2026-01-01", "candidate": "gpt-4o-2026-02-01"}


def _log_in(server: Server) -> httpx2.Client:
    browser = httpx2.Client(base_url=server.url, follow_redirects=True, timeout=60, trust_env=False)
    path = server.setup_link() if "There is no account yet" in browser.get("/login").text else "/login"
    token = re.findall(r'csrfmiddlewaretoken" value="(\w+)', browser.get(path).text)[0]
    twice = dict.fromkeys(("password1", "password2"), _ACCOUNT["password"])
    browser.post(path, data=_ACCOUNT | twice | {"csrfmiddlewaretoken": token}).raise_for_status()
    return browser


def _targets(api: Client) -> list[tuple[str, str, dict[str, str]]]:
    group = next(one["id"] for one in api.read("groups")["items"] if one["path"])
    rare = api.read("groups", limit=1000)["items"][-1]["id"]
    tool, [attempt] = api.read("tools")["items"][0]["id"], api.read("attempts", group=group, limit=1)["items"]
    pages = {
        "overview": ("", {}),
        "failures": ("failures", {}),
        "a group": (f"failures/{group}", {}),
        "factors": ("failures/common", {}),
        "models": ("models", {}),
        "compare": ("compare", _SIDES),
        "retries": ("retries", {}),
        "tools": ("tools", {}),
        "a tool": (f"tools/{tool}", {}),
        "samples": ("samples", {}),
        "samples, rarest group": ("samples", {"group": rare}),
        "samples, one version": ("samples", {"version": _SIDES["baseline"], "show": "lost_chains"}),
        "samples, a session": ("samples", {"q": attempt["session_id"]}),
        "samples, a common tag": ("samples", {"q": "channel:web"}),
        "samples, a rare tag": ("samples", {"q": "channel:fax"}),
        "a sample": ("sample", {"id": attempt["id"]}),
        "alerts": ("alerts/", {}),
    }
    reads = {
        "status": {},
        "metrics": {"group_by": "model,version"},
        "attempts": {"outcome": "failed"},
        "groups": {},
        "compare": _SIDES,
        **{name: {} for name in ("headlines", "models", "retries", "tools", "factors")},
    }
    return [
        *((name, f"/p/history/{path}", params) for name, (path, params) in pages.items()),
        *((f"API {name}", f"/api/v1/{name}", params) for name, params in reads.items()),
        ("Prometheus", "/metrics", {}),
    ]


def _p95_ms(client: httpx2.Client, path: str, params: dict[str, str], runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        client.get(path, params=params).raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
    return quantiles(times[1:], n=20, method="inclusive")[-1]


def _overview_ms(server: Server, pages: httpx2.Client) -> float:
    """Until its charts are drawn, with the static files cached."""
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
        context.add_cookies(
            [{"name": name, "value": value, "url": server.url} for name, value in pages.cookies.items()]
        )
        page, times = context.new_page(), []
        for _ in range(7):
            page.goto(f"{server.url}/p/history/", wait_until="commit")
            page.locator(".chart .scatterlayer .trace").first.wait_for(state="attached")
            times.append(page.evaluate("performance.now()"))
        return sorted(times[2:])[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=10, help="timed requests for each cell")
    parser.add_argument("--keep", type=Path, help="a data folder to fill once and use again")
    parser.add_argument("--only", default="", help="time only the rows whose name has this in it")
    args = parser.parse_args()
    server = Server(**({"TOOLVITALS_DATA_DIR": str(args.keep)} if args.keep else {}))
    if not (args.keep and args.keep.exists()):
        subprocess.run([sys.executable, "-m", history.__name__, str(args.attempts)], env=server.env, check=True)
    with server:
        api, pages = server.project(history.PROJECT), _log_in(server)
        print(
            f"{api.metrics()[0]['attempts']:,} attempts; p95 in ms\n{'':24}" + "".join(f"{name:>7}" for name in RANGES)
        )
        for name, path, params in _targets(api):
            if args.only in name:
                row = []
                for period, hours in RANGES.items():
                    since = {"from": (datetime.now(UTC) - timedelta(hours=hours)).isoformat()}
                    client, chosen = (pages, {"range": period}) if path.startswith("/p/") else (api.http, since)
                    row.append(_p95_ms(client, path, params | chosen, args.runs))
                print(f"{name:24}" + "".join(f"{ms:7.0f}" for ms in row), flush=True)
        if shutil.which("chromium") and not args.only:
            print(f"Overview drawn in Chromium: {_overview_ms(server, pages):.0f} ms")


if __name__ == "__main__":
    main()
