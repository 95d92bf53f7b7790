from urllib.parse import parse_qs

from dashboard.alerts.incidents.links import samples
from dashboard.alerts.readings import reading_of
from ingest.models import Group


def test_a_group_resolved_in_a_release_alerts_only_for_that_release_or_a_later_one(timeline):
    timeline.keep_rules("New or returning failure")
    timeline.send(good=5, release="old")
    timeline.wait(90)
    timeline.send(bad=10, release="old")
    assert timeline.look()
    timeline.wait(1)
    Group.objects.get().set_state("resolved", timeline.now, "fixed")
    assert not timeline.look(2)
    timeline.send(bad=20, release="old")
    timeline.send(good=20, release="fixed")
    assert not timeline.look(1)
    timeline.send(bad=1, release="fixed")
    assert not timeline.look(1)
    timeline.send(bad=6, release="later")
    [incident] = timeline.look()
    assert (reading_of(incident).returned, reading_of(incident).figure.value) == (True, 7)
    assert parse_qs(samples(incident).url)["release"] == ["fixed", "later"]
