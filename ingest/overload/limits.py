"""What one web process takes on at a time. docs/limits.md lists these for users."""

from typing import NamedTuple

from ingest.limits import BODY_BYTES, PART_MEMORY, RECORD_MEMORY


class Lane(NamedTuple):
    """For one kind of request: how many are admitted, and how many of those may hold a database connection."""

    requests: int
    connections: int


class Shared(NamedTuple):
    """An amount that projects share. No project may take all of it."""

    total: int
    per_project: int


LANES = {
    "upload": Lane(requests=200, connections=7),
    "read": Lane(requests=64, connections=3),
    "page": Lane(requests=64, connections=4),
    "form": Lane(requests=32, connections=2),
}
POOL_SIZE = sum(lane.connections for lane in LANES.values())

# An upload takes these in this order.
UPLOADS = Shared(total=LANES["upload"].requests, per_project=150)
BODY_MEMORY = Shared(total=96 * 2**20, per_project=BODY_BYTES + 8 * 2**20)
# Uploads being decoded, judged or stored. One connection is left over for key look-ups and for counting refusals.
WORKERS = Shared(total=LANES["upload"].connections - 1, per_project=5)
DECODED_MEMORY = Shared(total=RECORD_MEMORY + PART_MEMORY, per_project=RECORD_MEMORY)
# Judging holds the GIL, so more threads would be no faster and would slow the pages.
JUDGES = Shared(total=2, per_project=1)

# The upload page loads one set of files at a time, within this much of DECODED_MEMORY.
IMPORT_MEMORY = 2 * PART_MEMORY
# The body of any API call that carries no records.
SMALL_BODY_BYTES = 64 * 2**10
DOWNLOADS = 4
# Refused requests whose bodies are being read to the end.
DRAINS = 128
SECONDS_IN_LINE = 20
SECONDS_PER_READ = 15

# granian hands over each piece of a body on one of its threads, so some must be left when all of the above wait.
THREADS = sum(lane.requests for lane in LANES.values()) + DRAINS + DOWNLOADS + 64
