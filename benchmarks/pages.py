"""The time of every page and read call through HTTP, over 90 days of attempts in 200 series."""

import argparse
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from html import unescape
from pathlib import Path
from statistics import quantiles

import httpx2
from playwright.sync_api import sync_playwright

from benchmarks import history, traffic
from dashboard.metrics.definitions import METRICS
from tests.server import Client, Server, wait_for

RANGES = {"1h": 1, "6h": 6, "24h": 24, "7d": 7 * 24, "30d": 30 * 24, "90d": 90 * 24}
_ACCOUNT = {"username": "benchmark", "password": "only-for-the-benchmark"}
_SIDES = {"by": "version", "baseline": "gpt-4o-2026-01-01", "candidate": "gpt-4o-2026-02-01"}
_PRODUCTION = {"environment": "production"}
_ALERTS = "/p/history/alerts/"

Request = Callable[[], httpx2.Response]


def _token(browser: httpx2.Client, path: str) -> str:
    return re.findall(r'csrfmiddlewaretoken" value="(\w+)', browser.get(path).text)[0]


def _log_in(server: Server) -> httpx2.Client:
    browser = httpx2.Client(base_url=server.url, follow_redirects=True, timeout=60, trust_env=False)
    path = server.setup_link() if "There is no account yet" in browser.get("/login").text else "/login"
    twice = dict.fromkeys(("password1", "password2"), _ACCOUNT["password"])
    browser.post(path, data=_ACCOUNT | twice | {"csrfmiddlewaretoken": _token(browser, path)}).raise_for_status()
    return browser


def _targets(api: Client) -> list[tuple[str, str, dict[str, str]]]:
    group = next(one["id"] for one in api.read("groups")["items"] if one["path"])
    rare = api.read("groups", limit=1000)["items"][-1]["id"]
    tool, [attempt] = api.read("tools")["items"][0], api.read("attempts", group=group, limit=1)["items"]
    run = max(api.read("runs")["items"], key=lambda one: one["steps"])["id"]
    pages = {
        "overview": ("", {}),
        "overview, its charts": ("", {"part": "trends"}),
        "failures": ("failures", {}),
        "a group": (f"failures/{group}", {}),
        "factors": ("failures/common", {}),
        "models": ("models", {}),
        "compare": ("compare", _SIDES),
        "retries": ("retries", {}),
        "tools": ("tools", {}),
        "a tool": (f"tools/{tool['id']}", {}),
        "overview, filtered": ("", _PRODUCTION),
        "failures, filtered": ("failures", _PRODUCTION),
        "tools, filtered": ("tools", _PRODUCTION),
        "runs": ("runs", {}),
        "runs, costliest": ("runs", {"sort": "cost"}),
        "runs, longest": ("runs", {"sort": "duration"}),
        "runs, failed": ("runs", {"show": "failed"}),
        "runs, looping": ("runs", {"show": "looping"}),
        "runs, a tool's errors": ("runs", {"show": "tool_errors", "tool": tool["tool"]}),
        "runs, one version": ("runs", {"version": _SIDES["baseline"]}),
        "runs, its tool errors": ("runs", {"version": _SIDES["baseline"], "show": "tool_errors"}),
        "runs, a session": ("runs", {"q": attempt["session_id"]}),
        "a run": ("run", {"id": run}),
        "samples": ("samples", {}),
        "samples, rarest group": ("samples", {"group": rare}),
        "samples, one version": ("samples", {"version": _SIDES["baseline"], "show": "lost_chains"}),
        "samples, a session": ("samples", {"q": attempt["session_id"]}),
        "samples, a common tag": ("samples", {"q": "channel:web"}),
        "samples, a rare tag": ("samples", {"q": "channel:fax"}),
        "a sample": ("sample", {"id": attempt["id"]}),
    }
    reads = {
        "status": {},
        "metrics": {"group_by": "model,version"},
        "attempts": {"outcome": "failed"},
        "groups": {},
        "compare": _SIDES,
        **{name: {} for name in ("headlines", "models", "retries", "tools", "factors", "runs")},
    }
    return [
        *((name, f"/p/history/{path}", params) for name, (path, params) in pages.items()),
        *((f"API {name}", f"/api/v1/{name}", params) for name, params in reads.items()),
        ("API a run", f"/api/v1/runs/{run}", {}),
        ("API a tool", f"/api/v1/tools/{tool['id']}", {}),
        ("Prometheus", "/metrics", {}),
    ]


def _incident(api: Client) -> int:
    """Of a rule that any failure fires, over a day's window."""
    rule = {"name": "Any failure", "metric": "failure_rate", "above": 0.001, "per": [], "window_minutes": 24 * 60}
    if not any(one["name"] == rule["name"] for one in api.read("rules")["items"]):
        api.http.post("/api/v1/rules", json=rule).raise_for_status()
    now = time.time()
    api.send([record | {"id": f"{now}-{n}", "timestamp": now} for n, record in enumerate(traffic.records(100))])

    def opened() -> list[int]:
        return [one["incident_id"] for one in api.read("incidents")["items"] if one["rule"] == rule["name"]]

    return wait_for(opened)[0]


def _alert_requests(api: Client, pages: httpx2.Client) -> Iterator[tuple[str, Request]]:
    """The alert pages, which have no period, and the preview of each rule as its form asks for it."""
    rules = api.read("rules")["items"]
    paths = {"incidents": "", "an incident": _incident(api), "rules": "rules", "a rule": f"rules/{rules[0]['id']}"}
    for name, path in (paths | {"channels": "channels"}).items():
        yield f"alerts, {name}", partial(pages.get, f"{_ALERTS}{path}")
    for rule in rules:
        form = {name: value for name, value in rule.items() if value is not None and name != "filters"}
        if rule["above"] is not None:
            form |= {"side": "above", "level": rule["above"] * (100 if METRICS[rule["metric"]].unit == "rate" else 1)}
        headers = {"HX-Request": "true", "X-CSRFToken": _token(pages, f"{_ALERTS}rules/{rule['id']}")}
        preview = partial(pages.post, f"{_ALERTS}rules/{rule['id']}", data=form, headers=headers)
        assert "It would" in preview().text, rule
        yield f"alerts, preview: {rule['name']}", preview


def _p95_ms(request: Request, runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        request().raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
    return quantiles(times[1:], n=20, method="inclusive")[-1]


def _trends(pages: httpx2.Client, path: str, period: str) -> Request:
    """The request that a table makes for its rows' trends once it is shown."""
    form = r'hx-post="([^"]*)".*?csrfmiddlewaretoken" value="(\w+).*?name="rows" value="([^"]*)"'
    if not (found := re.search(form, pages.get(path, params={"range": period}).text, re.DOTALL)):
        raise SystemExit(f"{path} has no rows in the last {period}. If the kept folder is older than that, delete it.")
    url, token, rows = found.groups()
    return partial(pages.post, unescape(url), data={"rows": rows}, headers={"HX-Request": "true", "X-CSRFToken": token})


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
    parser.add_argument("--only", default="", help="time only the rows whose name has this in it, such as alerts")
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
                    row.append(_p95_ms(partial(client.get, path, params=params | chosen), args.runs))
                print(f"{name:24}" + "".join(f"{ms:7.0f}" for ms in row), flush=True)
        for page in ("failures", "tools"):
            if args.only in (name := f"{page}, row trends"):
                row = [_p95_ms(_trends(pages, f"/p/history/{page}", period), args.runs) for period in RANGES]
                print(f"{name:24}" + "".join(f"{ms:7.0f}" for ms in row), flush=True)
        for name, request in _alert_requests(api, pages) if "alerts" in (args.only or "alerts") else ():
            if args.only in name:
                print(f"{name:59}{_p95_ms(request, args.runs):7.0f}", flush=True)
        if shutil.which("chromium") and not args.only:
            print(f"Overview drawn in Chromium: {_overview_ms(server, pages):.0f} ms")


if __name__ == "__main__":
    main()
