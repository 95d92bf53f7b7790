import re
import time

from tests.records import error


def test_a_fault_that_has_gone_quiet_says_when_it_was_last_seen(api):
    def text():
        [headline] = api.read("headlines")["headlines"]
        return headline["text"]

    at = time.time() - 3600
    api.send([error(f"burst{n}", timestamp=at) for n in range(10)])
    assert re.search(rf"Last seen at [^.]*{time.strftime('%H:%M', time.gmtime(at))}\.$", text())
    api.send(error("again"))
    assert "Last seen" not in text()
