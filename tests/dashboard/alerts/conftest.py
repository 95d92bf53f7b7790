import os
from ipaddress import ip_network

import pytest

from dashboard.alerts.readings import Clock
from tests.dashboard.alerts.listener import Listener
from tests.dashboard.alerts.timeline import Timeline


@pytest.fixture
def loopback_allowed(settings, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings.WEBHOOK_ALLOW = [ip_network("127.0.0.1/32")]


@pytest.fixture
def listener(loopback_allowed):
    with Listener() as listening:
        yield listening


@pytest.fixture
def wait_for_next_steps(monkeypatch):
    """Most timelines have no next steps, and are about what follows the wait for one. Those of tools keep it."""
    monkeypatch.setattr(Clock, "answered", lambda clock: clock)


@pytest.fixture
def timeline(api, listener, wait_for_next_steps):
    return Timeline(api, listener)
