import gzip
import io
import json
import re
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from dashboard.pages.settings import upload
from tests.records import BROKEN, chat

ROWS = [chat("a", timestamp="2026-03-01T08:00:00Z"), chat("b", BROKEN, timestamp="2026-03-01 17:30:00")]
LOG = "\n".join(map(json.dumps, ROWS)).encode()


@pytest.fixture
def send(admin, project):
    def post(*contents, client=admin, **fields):
        files = [SimpleUploadedFile(f"<b>{n}.jsonl", content) for n, content in enumerate(contents)]
        return client.post(reverse("upload", args=[project.slug]), {"chosen": files, **fields})

    return post


@pytest.mark.parametrize("in_memory", [2**20, 0])
def test_an_upload_ends_with_the_rates_and_a_link_to_its_period(send, api, settings, in_memory):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = in_memory
    page = send(gzip.compress(LOG), LOG, zone="Asia/Shanghai").text
    assert "Imported 2 attempts." in page
    assert "2 already here." in page
    assert ">50.0%<" in page
    assert "?from=2026-03-01T08%3A00%2B00%3A00&amp;to=2026-03-01T09%3A31%2B00%3A00" in page
    assert api.total()["parse_failures"] == 1


def test_bad_rows_are_listed_by_line_as_text(send):
    page = send(LOG + b'\n{"response": {}, "timestamp": "<script>"}\n<script>').text
    assert "3 rows rejected." in page
    assert "Choose the zone of such times" in page
    assert re.search(r"Line 4\s*<small>&lt;b&gt;0\.jsonl", page)


def test_an_upload_past_a_limit_points_to_the_command(send, api, monkeypatch):
    monkeypatch.setattr(upload, "UPLOAD_ROWS", 1)
    assert "Stopped at line 2" in send(LOG, zone="UTC").text
    monkeypatch.setattr(upload, "UPLOAD_BYTES", 10)
    assert "which has no limit" in send(LOG, zone="UTC").text
    assert api.total()["attempts"] == 1


def test_no_file_or_an_empty_one_is_refused(send):
    assert "This field is required" in send().text
    assert "is empty" in send(b"").text


def test_a_viewer_cannot_upload(send, viewer, api):
    assert send(LOG, client=viewer).status_code == 403
    assert api.total()["attempts"] == 0


def test_the_rates_are_those_of_the_files_whatever_else_their_period_holds(send, api):
    api.send([chat(f"other-{n}", BROKEN, timestamp="2026-03-01T09:00:00Z") for n in range(8)] + ROWS[:1])
    assert "1 of 2 in this upload" in send(LOG, LOG, zone="UTC").text


@pytest.mark.parametrize(
    ("line", "indent"),
    [("2026-03-01 08:00:00 INFO up", None), ("[2026-03-01 08:00:00] INFO up", None), ("2026-03-01 08:00 INFO up", 2)],
)
def test_a_line_of_plain_text_is_one_rejected_row(send, line, indent):
    first, second = (json.dumps(row, indent=indent) for row in ROWS)
    page = send(f"{first}\n{line}\n{second}\n".encode(), zone="UTC").context
    assert (page["imported"].accepted, page["imported"].rejected) == (2, 1)


def test_a_zip_file_is_called_one(send):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("log.jsonl", LOG)
    assert "The file is a zip archive" in send(packed.getvalue()).text
