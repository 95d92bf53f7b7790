"""Watches the room left on the database's disk, and tells each project before it runs out."""

import shutil
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from dashboard.alerts.notify import notices
from dashboard.config import environment
from ingest.models import DiskUse
from ingest.storage import sql

_GB = 2**30
_REMIND_AFTER = timedelta(days=1)
# A shortage ends only well above where it began, so that a disk near the line sends one message.
_RECOVERY = 1.25


class Space(NamedTuple):
    free: int
    size: int

    @property
    def short_below(self) -> int:
        """A twentieth of the disk, between 2 and 10 GB, but at most a quarter of a small one."""
        return min(max(self.size // 20, 2 * _GB), 10 * _GB, self.size // 4)


def measure() -> Space | None:
    """None for an outside Postgres whose room the operator has not given, since SQL cannot see a disk."""
    if size := environment.database_size_limit():
        [(used,)] = sql.rows("SELECT pg_database_size(current_database())")
        return Space(max(size - used, 0), size)
    folder = environment.data_dir()
    try:
        if f"@127.0.0.1:{(folder / 'postgres.port').read_text()}/" not in settings.DATABASE_URL:
            return None
    except OSError:
        return None
    space = shutil.disk_usage(folder)
    return Space(space.free, space.total)


def watch(space: Space | None, now: datetime) -> None:
    for use in DiskUse.objects.select_related("project"):
        was_short = use.disk_left is not None
        with transaction.atomic():
            if space and space.free < space.short_below * (_RECOVERY if was_short else 1):
                _warn(use, space, now)
            elif was_short:
                title = (
                    _("The disk of Toolvitals has room again") if space else _("Toolvitals no longer watches its disk")
                )
                notices.send(use.project, "disk", title, [], now, critical=use.disk_critical, over=True)
                DiskUse.objects.filter(pk=use.pk).update(disk_left=None, disk_critical=False, warned_at=None)


def _warn(use: DiskUse, space: Space, now: datetime) -> None:
    critical = use.disk_critical or space.free < space.short_below // 4
    if use.warned_at is None or now - use.warned_at >= _REMIND_AFTER or critical != use.disk_critical:
        facts = [
            (
                _("Free"),
                _("%(free)s of %(size)s") % {name: filesizeformat(size) for name, size in space._asdict().items()},
            ),
            (_("Why it matters"), _("On a full disk, Toolvitals takes no records and sends no alerts.")),
            (
                _("What to do"),
                _(
                    "Grow the disk or free room on it. A lower disk budget or a shorter retention then slows the "
                    "growth."
                ),
            ),
        ]
        notices.send(use.project, "disk", _("The disk of Toolvitals is nearly full"), facts, now, critical=critical)
        use.warned_at = now
    DiskUse.objects.filter(pk=use.pk).update(disk_left=space.free, disk_critical=critical, warned_at=use.warned_at)
