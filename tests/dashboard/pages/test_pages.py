import csv
import html
import io
import json
import re
import shlex
import time
from datetime import timedelta

import plotly.graph_objects as go
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard import jobs
from dashboard.metrics.models import JobRun
from dashboard.rollups import folding
from tests.records import BROKEN, GOOD, STRING, chat, error

PAGES = (
    "",
    "?part=trends",
    "failures",
    "failures/common",
    "models",
    "compare",
    "compare?by=period",
    "retries",
    "tools",
    "runs",
    "runs?show=failed&sort=cost",
    "samples",
    "check",
)
PINNED = {
    "": 17,
    "?part=trends": 12,
    "failures": 7,
    "failures/common": 13,
    "failures/N": 21,
    "models": 8,
    "compare": 27,
    "retries": 8,
    "compare?by=period": 11,
    "tools": 13,
    "tools/N": 14,
    "runs": 11,
    "runs?show=failed&sort=cost": 10,
    "run?id=0-1": 12,
    "samples": 11,
    "sample?id=0-1": 18,
    "check": 4,
}
MARKUP = "<img src=x onerror=alert(1)>\"'上海%{x}</script>"


def fill(api, versions, **fields):
    now = time.time() // 300 * 300
    replies = (BROKEN, STRING, None, GOOD, GOOD)
    api.send(
        [
            chat(
                f"{v}-{n}",
                reply,
                served=f"gpt-4o-v{v}",
                chain_id=f"{v}",
                latency_ms=500,
                timestamp=now - 9000 + v * 30 + n,
                **fields,
            )
            for v in range(versions)
            for n, reply in enumerate(replies)
        ]
    )
    api.send(error("error"))
    group, tool = api.read("groups", kind="wrong_type")["items"][0]["id"], api.read("tools")["items"][0]["id"]
    return [*PAGES, f"failures/{group}", f"tools/{tool}", "sample?id=0-1", "run?id=0-1"]


def get(client, page, **query):
    response = client.get(f"/p/shop/{page}", query)
    assert response.status_code == 200
    return response


def figures_in(response):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', response.text)]


@pytest.mark.parametrize("page", PAGES)
def test_an_empty_project_says_what_to_do_next(viewer, page):
    assert re.search("Connect an app|Waiting for the first|Choose a|Nothing to compare|Paste", get(viewer, page).text)


def test_pages_make_the_same_few_queries_for_20_versions_as_for_200(api, viewer):
    def counts(pages):
        found = {}
        for page in pages:
            with CaptureQueriesContext(connection) as queries:
                get(viewer, page)
            found[re.sub(r"/\d+", "/N", page)] = len(queries)
        return found

    few = counts(fill(api, 20))
    assert few == counts(fill(api, 200))
    assert few == PINNED


def test_models_and_users_text_stays_text_on_every_page_and_chart(api, viewer):
    record = chat(
        "0-1",
        json.dumps({"total": MARKUP + "\x00\ud83d"}, ensure_ascii=False),
        served=MARKUP,
        asked=MARKUP,
        prompt=MARKUP,
        release=MARKUP,
        tags={MARKUP: MARKUP},
        session_id=MARKUP,
    )
    record["request"]["tools"].append({"type": "function", "function": {"name": MARKUP}})
    api.send(record)
    for page in fill(api, 2):
        response = get(viewer, page)
        assert "<img src=x" not in response.text
        assert not [figure for figure in figures_in(response) if "<img" in json.dumps(figure)]
    assert "上海%{x}&lt;/script&gt;\\u0000\\ud83d" in get(viewer, "sample", id="0-1").text


def test_charts_are_valid_plotly_with_gaps_for_no_traffic_and_marks_for_new_versions(api, viewer):
    fill(api, 2)
    figures = [go.Figure(figure) for figure in figures_in(get(viewer, "", part="trends", range="6h"))]
    assert len(figures) == 6
    assert [sorted(set(trace.y), key=str) for trace in figures[4].data] == [[0.2, None]] * 2
    assert [note.text for note in figures[4].layout.annotations] == ["gpt-4o-v1"]


@pytest.mark.parametrize(
    ("page", "figure"),
    [
        ("", r"(\d+) of"),
        ("tools", r"(\d+) of"),
        ("retries", r"\d+ of (\d+)"),
        ("failures/common", r"(\d+) failing"),
    ],
)
def test_a_rate_links_to_exactly_its_samples(api, viewer, page, figure):
    fill(api, 2)
    api.send([chat(f"tagged-{n}", BROKEN if n < 40 else GOOD, tags={"plan": f"a:{n < 45}"}) for n in range(150)])
    folding.catch_up()
    links = re.findall(rf'<a href="([^"]*samples\?[^"]*)">[\d.]+%</a><small>{figure}', get(viewer, page).text)
    assert links
    for link, count in links:
        assert len(viewer.get(html.unescape(link)).context["rows"]) == int(count)


def test_the_prices_page_offers_to_price_what_is_unpriced(api, admin):
    api.send(chat("a", asked="acme 7b", served="acme 7b"))
    folding.catch_up()
    assert "prices?name=acme+7b" in get(admin, "settings/prices").text


def test_a_failure_is_listed_before_a_warning(api, viewer, project):
    project.sensitive_tools = ["create_order"]
    project.save()
    api.send(chat("a", BROKEN))
    assert [finding["kind"] for finding in api.read("attempts/a")["findings"]] == ["malformed_json", "sensitive_call"]


def test_the_overview_says_when_the_jobs_have_stalled(api, viewer):
    fill(api, 1)
    for age, stalled in ((5, False), (300, True)):
        JobRun(jobs.ROLLUPS.name, timezone.now() - timedelta(seconds=age), 0).save()
        assert ("jobs have stalled" in get(viewer, "").text) == stalled


def test_an_old_log_is_one_click_from_an_empty_period(api, viewer):
    api.send(chat("old", BROKEN, timestamp="2023-05-05T05:05:05Z"))
    folding.catch_up()
    [link] = re.findall(r'href="([^"]*)">Show the week', get(viewer, "").text)
    assert "1 of 1" in viewer.get(html.unescape(link)).text


def test_times_follow_the_projects_zone(api, admin):
    api.send(chat("a", BROKEN, timestamp="2023-05-05T20:00:00Z"))
    admin.post("/p/shop/settings", {"name": "Shop", "time_zone": "Asia/Shanghai", "confidence_floor": 0.7})
    folding.catch_up()
    page = get(admin, "samples", **{"from": "2023-05-06T03:59", "to": "2023-05-06T04:01"}).text
    assert "May 6 2023 04:00" in page
    assert "Times are in Asia/Shanghai" in page


@pytest.mark.parametrize(
    "query",
    [
        {"from": "soon"},
        {"from": "0001-01-01", "to": "9999-12-31"},
        {"range": "\x00"},
        {"model": "\x00"},
        {"q": "\x00:"},
        {"cursor": "!"},
        {"group": "9" * 19},
        {"show": "?", "tool": "\x00"},
        {"by": "period", "baseline": "x"},
        {"sort_versions": "-nothing"},
    ],
)
def test_a_mangled_address_still_gives_a_page(api, viewer, query):
    for page in fill(api, 1)[:-2]:
        get(viewer, page, **query)


def test_a_table_sorts_by_its_address_and_downloads_safely_for_a_spreadsheet(api, viewer):
    names = ['=HYPERLINK("x")', "a;=1+1", "订单"]
    api.send([chat(f"{name}{n}", asked=name, served=name) for size, name in enumerate(names, 1) for n in range(size)])
    folding.catch_up()
    text = b"".join(get(viewer, "models", csv="ranking", sort_ranking="-attempts").streaming_content).decode(
        "utf-8-sig"
    )
    assert [row["model"] for row in csv.DictReader(io.StringIO(text))] == ["订单", "a;=1+1", '\'=HYPERLINK("x")']
    assert '"a;=1+1"' in text
    listed = b"".join(get(viewer, "samples.csv", show="attempts").streaming_content).decode("utf-8-sig")
    assert [row["id"][:2] for row in csv.DictReader(io.StringIO(listed))][-1] == "'="


def test_a_sample_marks_the_fault_and_shows_the_rule_the_repair_and_the_chain(api, viewer):
    fill(api, 1)
    page = html.unescape(get(viewer, "sample", id="0-1").text)
    for part in (
        '<mark>"399"</mark>',
        '"type": "number"',
        '<del>"399"</del><ins>399</ins>',
        "Try 2, this one",
        "Try 5",
        "Order 0-1",
    ):
        assert part in page
    assert "399<mark>,</mark>}" in html.unescape(get(viewer, "sample", id="0-0").text)


def test_copy_as_curl_keeps_the_request_as_one_argument(api, viewer):
    record = chat("a", BROKEN, prompt="it's $(rm -rf x) `id`", url="https://relay.example/v1/$(id)'")
    api.send(record)
    words = shlex.split(get(viewer, "sample", id="a").context["curl"].replace("\\\n", ""))
    assert (words[3], json.loads(words[-1])) == (record["url"], record["request"])


@pytest.mark.parametrize("search", ["needle", "s-1", "t-1", "plan:gold"])
def test_a_sample_is_found_by_id_session_trace_or_tag_at_any_time(api, viewer, search):
    api.send([chat("needle", session_id="s-1", trace_id="t-1", tags={"plan": "gold"}, timestamp=1.6e9), chat("hay")])
    assert [sample.attempt.id for sample, *_ in get(viewer, "samples", q=search).context["rows"]] == ["needle"]


def test_a_pasted_reply_gets_its_verdict_and_is_not_stored(api, viewer):
    record = chat("a", STRING)
    chunk = {"choices": [{"delta": record["response"]["choices"][0]["message"], "finish_reason": "tool_calls"}]}
    for reply in (json.dumps(record["response"]), f"data: {json.dumps(chunk)}\r\n\r\ndata: [DONE]"):
        assert (
            "expected number"
            in viewer.post("/p/shop/check", {"request": json.dumps(record["request"]), "reply": reply}).text
        )
    assert "This is not JSON" in viewer.post("/p/shop/check", {"reply": "{"}).text
    assert api.total()["attempts"] == 0


@pytest.mark.parametrize("field", ["mask_patterns", "error_patterns"])
@pytest.mark.parametrize("pattern", ["(", "((a{1000}){1000}){1000}"])
def test_a_bad_pattern_is_refused_with_its_line(admin, field, pattern):
    form = {"name": "Shop", "time_zone": "UTC", "confidence_floor": 0.7, field: f"fine\n{pattern}"}
    assert "Line 2" in admin.post("/p/shop/settings", form).text


def test_the_front_door_leads_to_the_login_or_to_a_project(client, viewer):
    assert (client.get("/").url, viewer.get("/").url) == ("/login?next=/", "/p/shop/")


def test_a_masking_pattern_that_matches_every_word_breaks_no_page(api, viewer, project):
    project.mask_patterns = [r"\w{4,}"]
    project.save()
    for page in fill(api, 1):
        assert "Order 0-1" not in get(viewer, page).text
