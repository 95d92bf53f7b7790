"""A real server with the demo, in a real browser."""

import json
import re
import time
from operator import itemgetter
from urllib.parse import parse_qsl, urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.records import BROKEN, GOOD, chat
from tests.server import Client, Server, wait_for

PASSWORD = "a long enough password"
DEMO = "/p/demo-lamp-shop/"
MARKUP = '<a href="https://example.com">链接</a><img src=x onerror=alert(1)>'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def site(browser):
    with Server("--demo", "--workers", "1").migrated() as server:
        context = browser.new_context(base_url=server.url)
        page = context.new_page()
        page.goto(server.setup_link())
        page.get_by_label("Username").fill("admin")
        for field in page.locator("[type=password]").all():
            field.fill(PASSWORD)
        page.get_by_role("button", name="Create account").click()
        # This returns only once the demo is whole.
        assert server.run("demo").returncode == 0
        page.set_default_timeout(60_000)
        yield server, page


@pytest.fixture
def page(site):
    """The tests share one tab, since a new one would have to compile Plotly again."""
    errors, page = [], site[1]
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="light")
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(error.message),
        "dialog": lambda dialog: (errors.append(dialog.message), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    # Ends whatever the test left loading.
    page.goto(f"{DEMO}check")
    assert errors == []


def test_from_the_first_run_link_to_a_failing_sample(site, page):
    page.goto(DEMO)
    page.get_by_role("link", name="Connect your own app").click()
    page.get_by_role("button", name="Create a key").click()
    key, _, curl = page.locator(".copyable pre").all_inner_texts()[:3]
    Client(site[0].url, key).send(json.loads(re.search(r"--data-binary '(.*)'", curl)[1]))
    expect(page.get_by_text("The first attempt has arrived")).to_be_visible()
    assert page.locator(".copyable pre").first.inner_text() == key
    page.get_by_role("link", name="Open the overview").click()
    page.get_by_role("row", name="gpt-4o-2024-08-06").get_by_role("link", name="100%").click()
    page.get_by_role("link", name="expected number").click()
    expect(page.locator("mark")).to_have_text('"399"')
    page.goto("/p/my-app/settings/keys")
    expect(page.locator("tbody tr")).to_have_count(1)


ANSWERS = {
    "what is breaking": (["Failures", "get_weather.unit"], '"C"'),
    "what exactly happened": (["Samples", "Malformed JSON"], "What repair would change"),
    "did the new version make it worse": (["Compare them"], "is worse than kestrel-2"),
    "which model": (["Models"], "heron-1 gives the cheapest success"),
    "which relay drops tools": (["Models"], "quickrelay seems to drop the tools"),
    "do retries help": (["Retries"], "Repair before retrying"),
    "which tool is unused": (["Tools"], "search_manuals was offered and never called"),
    "how a schema changed": (["Tools", "create_order"], '"note"'),
    "what failures share": (
        ["Failures", "create_order.total", "What do these have in common?"],
        "With strict mode off",
    ),
    "which tool is down": (["See the runs"], "Tool crashed"),
    "why a tool fails": (["Tools", "track_parcel"], "TimeoutError"),
    "which runs cost most": (["Runs", "Costliest"], "retries"),
    "which incidents there were": (["Alerts"], "Resolved"),
}


@pytest.mark.parametrize("question", ANSWERS)
def test_each_answer_is_within_three_clicks_of_the_overview(page, question):
    links, answer = ANSWERS[question]
    page.goto(DEMO)
    for link in links:
        page.get_by_role("link", name=link).first.click()
    expect(page.get_by_role("main")).to_contain_text(answer)


def test_from_the_alert_to_the_crashed_tool_in_its_run(site, page):
    client, began = site[0].project("Outage"), time.time() - 30
    client.send([chat(f"order-{n}", timestamp=began, latency_ms=400) for n in range(25)])
    crash = {"tool": "create_order", "timestamp": began + 0.5, "duration_ms": 120}
    crash["error"] = {"type": "ConnectionError", "message": "the warehouse is down"}
    client.http.post("/api/v1/executions", json=[crash | {"attempt_id": f"order-{n}"} for n in range(25)])
    [incident] = wait_for(lambda: client.read("incidents")["items"])
    page.goto(urlsplit(incident["url"]).path)
    expect(page.get_by_role("heading", level=1)).to_contain_text("100% on create_order")
    page.get_by_role("link", name="the warehouse is down").click()
    expect(page.get_by_role("heading", level=2)).to_have_text("25 runs")
    page.get_by_role("link", name="Tool crashed").first.click()
    expect(page.locator("tr.call")).to_contain_text("create_order Error ConnectionError: the warehouse is down 120 ms")


def test_a_point_on_a_chart_opens_its_samples_and_keys_step_through_them(page):
    page.goto(DEMO)
    chart = page.get_by_role("img", name="Empty-response rate")
    expect(chart.locator(".point").first).to_be_attached()
    chart.scroll_into_view_if_needed()
    # The highest away from the edges, since at some times of day an hour has no empty reply.
    inner = chart.locator(".trace").last.locator(".point").all()[1:-1]
    point = min((one.bounding_box() for one in inner), key=itemgetter("y"))
    page.mouse.move(point["x"], point["y"])
    expect(chart.locator(".hovertext")).to_contain_text("wren-mini")
    page.mouse.click(point["x"], point["y"])
    page.wait_for_url(re.compile(r"show=empty_responses.*version=wren-mini.*from=.*to="))
    page.get_by_role("link", name="Empty reply").first.click()
    page.wait_for_load_state()
    first = page.url
    with page.expect_navigation():
        page.keyboard.press("j")
    assert page.url != first
    with page.expect_navigation():
        page.keyboard.press("k")
    assert page.url == first


def test_dragging_on_a_chart_selects_that_period_and_keeps_the_filters(page):
    page.goto(f"{DEMO}?range=7d&model=kestrel-2")
    chart = page.locator(".chart").first
    chart.scroll_into_view_if_needed()
    edges, area = chart.evaluate("chart => chart.layout.meta.edges"), chart.locator(".nsewdrag").bounding_box()
    step, middle = area["width"] / (len(edges) - 2), area["y"] + area["height"] / 2
    page.mouse.move(area["x"] + 9.5 * step, middle)
    page.mouse.down()
    page.mouse.move(area["x"] + 20.5 * step, middle, steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile("from="))
    address = urlsplit(page.url)
    assert address.path == DEMO
    assert dict(parse_qsl(address.query)) == {"model": "kestrel-2", "from": edges[10], "to": edges[21]}


def test_on_a_touch_screen_a_tap_opens_the_samples_of_a_point(site, browser):
    phone = {"viewport": {"width": 390, "height": 850}, "has_touch": True, "is_mobile": True}
    with browser.new_context(base_url=site[0].url, storage_state=site[1].context.storage_state(), **phone) as context:
        page = context.new_page()
        page.goto(DEMO)
        chart = page.get_by_role("img", name="Empty-response rate")
        point = chart.locator(".trace").last.locator(".point").nth(5)
        point.wait_for(state="attached")
        chart.scroll_into_view_if_needed()
        assert chart.evaluate("chart => chart.layout.template.layout.dragmode") is False, "A drag must scroll the page"
        box = point.bounding_box()
        page.touchscreen.tap(box["x"], box["y"])
        page.wait_for_url(re.compile(r"show=empty_responses.*version=wren-mini.*from=.*to="))


def test_one_cause_in_several_tools_opens_into_its_groups(page):
    page.goto(f"{DEMO}failures")
    group = page.get_by_role("link", name="Malformed JSON (trailing comma) in create_order")
    expect(group).to_be_hidden()
    page.get_by_role("row", name="Malformed JSON (trailing comma) in").locator("summary").click()
    expect(group).to_be_visible()


def test_a_refresh_keeps_the_keyboards_focus_and_the_rows_as_they_were(page):
    page.clock.install()
    page.goto(DEMO)
    page.get_by_text("2 versions").click()
    link = page.get_by_role("link", name="Compare them")
    link.focus()
    page.locator("#live").evaluate("live => live.dataset.old = true")
    page.clock.fast_forward(10_000)
    expect(page.locator("#live[data-old]")).to_have_count(0)
    expect(link).to_be_focused()
    expect(page.get_by_role("row", name="kestrel-2-")).to_have_count(0)


def test_the_overview_refreshes_itself_and_keeps_filters_in_its_address(site, page):
    client = site[0].project("Live")
    client.send([chat("1", region="eu"), chat("2", region="us")])
    client.settle()
    page.clock.install()
    page.goto("/p/live/")
    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Region").select_option("eu")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url(re.compile(r"/p/live/\?region=eu$"))
    client.send(chat("3", BROKEN, region="eu"))
    client.settle()
    page.wait_for_load_state()
    page.clock.fast_forward(10_000)
    expect(page.locator(".tile").nth(1)).to_contain_text("1 of 2")
    expect(page.locator(".chart .main-svg").first).to_be_visible()


@pytest.fixture(scope="module")
def projects(site):
    """The paths of each kind of page, in the demo, an empty project, and one with 200 awkward versions."""
    crowded, _ = site[0].project("Crowded"), site[0].project("Empty")
    arguments = json.dumps({"total": MARKUP * 3}, ensure_ascii=False)
    crowded.send(
        [
            chat(
                f"{v}-{n}",
                arguments if n else GOOD,
                served=f"{MARKUP}-{v}-{'x' * 100}",
                prompt=f"{v}" + "订单" * 200,
                timestamp=time.time() - 9000 + v * 9,
            )
            for v in range(200)
            for n in range(2)
        ]
    )
    wait_for(lambda: crowded.metrics()[0]["attempts"] == 400)
    listed = ["", "failures", "failures/common", "models?by=version", "compare", "retries", "tools", "samples"]
    listed += ["runs", "runs?sort=cost&show=tool_errors"]
    paths = {"empty": [*listed, "check", "settings", "settings/prices", "settings/keys", "settings/members"]}
    for name, client in (("crowded", crowded), ("demo-lamp-shop", site[0].project("Demo: lamp shop"))):
        [attempt], [tool, *_] = (
            client.read("attempts", kind="wrong_type", limit=1)["items"],
            client.read("tools")["items"],
        )
        group = client.read("groups", kind="wrong_type")["items"][0]
        paths[name] = [*listed, f"failures/{group['id']}", f"tools/{tool['id']}", f"sample?id={attempt['id']}"]
        paths[name] += [f"run?id={attempt['id']}"]
    return paths


def accessibility_violations(page):
    """Takes only the violations out of the browser, and as one string, which is far quicker than axe's whole report."""
    page.evaluate(f"() => {{ {AXE_SCRIPT} }}")
    run = "axe.run({reporter: 'no-passes'}).then(report => JSON.stringify(report.violations))"
    return json.loads(page.evaluate(run))


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
@pytest.mark.parametrize("name", ["demo-lamp-shop", "crowded", "empty"])
def test_pages_fit_the_screen_and_have_no_serious_accessibility_fault(page, projects, name, width, scheme):
    page.set_viewport_size({"width": width, "height": 850})
    page.emulate_media(color_scheme=scheme)
    faults = []
    for path in projects[name]:
        assert page.goto(f"/p/{name}/{path}").ok
        expect(page.locator("[aria-busy]")).to_have_count(0)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "wider than the screen"))
        assert page.locator(".chart a, a[href^='https:']").count() == 0
        for violation in accessibility_violations(page):
            if violation["impact"] in ("serious", "critical"):
                faults.append((path, violation["id"], violation["nodes"][0]["html"][:150]))
    assert faults == []
