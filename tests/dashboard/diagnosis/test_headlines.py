import re
import time

from tests.records import BROKEN, chat, error


def test_a_fault_that_has_gone_quiet_says_when_it_was_last_seen(api):
    def text():
        [headline] = api.read("headlines")["headlines"]
        return headline["text"]

    at = time.time() - 3600
    api.send([error(f"burst{n}", timestamp=at) for n in range(10)])
    assert re.search(rf"Last seen at [^.]*{time.strftime('%H:%M', time.gmtime(at))}\.$", text())
    api.send(error("again"))
    assert "Last seen" not in text()


def test_a_fault_calms_down_once_the_app_follows_the_advice(api):
    def headline():
        [found] = api.read("headlines")["headlines"]
        return found["tone"], found["text"]

    api.send([chat(f"lost{n}", BROKEN, timestamp=time.time() - 3600) for n in range(10)])
    tone, text = headline()
    assert tone != "calm" and "Repair in the SDK would fix this" in text
    api.send([chat(f"repaired{n}", BROKEN, accepted=True, repaired=True) for n in range(10)])
    tone, text = headline()
    assert tone == "calm" and text.endswith("Your app handled those of the last 15 minutes.")
    api.send(chat("again", BROKEN))
    assert headline()[0] != "calm"
