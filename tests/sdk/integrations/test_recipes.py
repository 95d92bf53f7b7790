"""The programs in docs/frameworks.md, run as written against a mock provider."""

import re

import pytest

import toolvitals
from tests.dashboard.cli.commands import DOCS
from tests.sdk import wire
from tests.sdk.clients import KEY
from tests.sdk.loopback import GOOD, WRONG
from toolvitals.delivery import sender

SECTIONS = (DOCS / "frameworks.md").read_text().split("\n## ")
RECIPES = {
    section.partition("\n")[0]: program
    for section in SECTIONS
    for program in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
}


@pytest.fixture
def run(provider, collector, monkeypatch, capsys):
    """Runs a recipe, and gives what it printed and the outcomes of the attempts that it reported."""
    monkeypatch.setenv("TOOLVITALS_URL", collector.url)
    monkeypatch.setenv("TOOLVITALS_KEY", "ingest-key")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def run_recipe(title):
        sender.configure(None)  # Only the recipe's own `init()` may turn reporting on.
        exec(RECIPES[title], {"__name__": "recipe"})
        outcomes = [toolvitals.check(one["request"], one["response"]).outcome for one in collector.records()]
        return capsys.readouterr().out, outcomes

    return run_recipe


@pytest.mark.parametrize("title", [title for title in RECIPES if title != "instructor"])
def test_an_agent_recipe_reports_each_step_and_the_tool_that_it_ran(run, title, provider, collector, monkeypatch):
    monkeypatch.setattr(wire, "TOOL", "create_order")
    call = wire.Reply(GOOD)
    provider.will(call, wire.Reply(text="The lamp is on its way."))
    assert run(title) == ("The lamp is on its way.\n", ["ok", "ok"])
    [execution] = collector.executions()
    assert (execution["tool"], execution["tool_call_id"]) == ("create_order", call.call_id)
    assert "error" not in execution


def test_the_instructor_recipe_reports_the_reply_that_it_asked_again_for(run, provider):
    provider.will(WRONG, GOOD)
    assert run("instructor") == ("399.0\n", ["failed", "ok"])
