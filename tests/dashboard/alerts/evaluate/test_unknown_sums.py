import math

import pytest

from dashboard.rollups import folding, rebuilding
from dashboard.rollups.models import Rebuild
from tests.dashboard.alerts.timeline import PARSE_RULE
from tests.dashboard.rollups.test_rebuilding import add_again


def test_an_incident_neither_clears_nor_stops_other_rules_while_its_sum_is_rebuilt(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(bad=20)
    [incident] = timeline.look()
    add_again("parse_failures")
    timeline.project.refresh_from_db()
    timeline.post("rules", {"name": "failures", "metric": "failure_rate", "above": 0.1})

    first, other = timeline.look(1)
    assert first == incident
    rebuilding.work(math.inf)
    assert timeline.look(1) == [incident, other]


@pytest.mark.parametrize(("level", "incidents"), [({"above": 10}, 1), ({"below": 100}, 0)])
def test_only_a_level_to_be_above_is_judged_on_the_known_part_of_its_window(timeline, level, incidents):
    timeline.only_rule(name="runs", metric="runs", window_minutes=1440, **level)
    timeline.send(good=30, ago=180)
    folding.catch_up()
    add_again("runs", rebuild=False)
    Rebuild.objects.update(before=timeline.minute(ago=120))
    timeline.project.refresh_from_db()
    timeline.send(good=30, ago=5)
    assert len(timeline.look(1)) == incidents
