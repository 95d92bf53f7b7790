"""Logs each save and deletion of the watched models, whichever page, call or command made it.

`QuerySet.update` and `bulk_create` send no signal, so use `save` for what a person changes.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.apps import apps
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model, signals

from dashboard.audit import log, origins
from dashboard.audit.models import Action


@dataclass(frozen=True)
class Watched:
    kind: str
    name: Callable[[Any], str]
    # The fields whose values are logged. Of any other field, such as one added later, only that it changed.
    shown: str = ""
    # The fields that the product keeps up itself.
    ignored: str = ""
    # Whether a missing row stands for the defaults, so that making one is no event.
    implicit: bool = False


_name, _username = attrgetter("name"), attrgetter("user.username")
WATCHED = {
    "auth.User": Watched(
        "account", attrgetter("username"), "username is_superuser is_active", "last_login date_joined"
    ),
    "accounts.Identity": Watched("identity", _username, "issuer subject", "user made_superuser"),
    "accounts.PasswordReset": Watched("password reset link for", _username, ignored="user expires_at created_by"),
    "accounts.Membership": Watched("member", _username, "role", "user invited_by provider_role fallback_role"),
    "accounts.Invitation": Watched("invitation", lambda one: "", "role", "digest expires_at created_by"),
    "ingest.ApiKey": Watched(
        "key", _name, "name hint scopes requests_per_second revoked_at", "digest created_at created_by"
    ),
    "ingest.Project": Watched(
        "project",
        _name,
        "name time_zone sensitive_tools confidence_floor error_patterns data_tools prices body_days attempt_days",
        "slug is_demo reprice_due retained_since deleted_until has_rollup_gaps created_at changed_at",
    ),
    "ingest.DiskUse": Watched(
        "disk budget",
        lambda one: "",
        "budget",
        "used measured_at counted_at thinned_at unthinnable disk_left disk_critical warned_at",
        implicit=True,
    ),
    "alerts.Rule": Watched(
        "rule",
        _name,
        "name kind metric above below clear_at baseline per filters window_minutes min_attempts hold_minutes "
        "remind_minutes severity every_channel enabled",
        "is_default",
    ),
    "alerts.Channel": Watched(
        "channel", _name, "name kind host critical_only", "busy_until failing_since last_error gone"
    ),
    "alerts.Silence": Watched("silence", lambda one: str(one.rule or ""), "until reason", "rule incident author"),
}


def connect() -> None:
    for label in WATCHED:
        signals.pre_save.connect(_before_save, label)
        signals.post_save.connect(_saved, label)
        signals.post_delete.connect(_deleted, label)
    signals.m2m_changed.connect(_rerouted, apps.get_model("alerts.Rule").channels.through)


def _values(row: Model, only: Collection[str] | None = None) -> dict[str, Any]:
    skipped = {"id", "project", *WATCHED[row._meta.label].ignored.split()}
    fields = [field for field in row._meta.fields if field.name not in skipped and (not only or field.name in only)]
    return {field.name: field.value_from_object(row) for field in fields}


def _record(action: Action, row: Any, details: dict[str, Any]) -> None:
    watched, project_id, account = WATCHED[row._meta.label], getattr(row, "project_id", None), None
    if watched.kind == "project":
        project_id = None if action == Action.DELETED else row.pk
    elif not project_id and row._meta.label != "auth.User":
        account = row.user
    elif not project_id and action != Action.DELETED:
        account = row
    log.record(action, watched.kind, watched.name(row), details, project_id=project_id, account=account)


def _before_save(sender: Any, instance: Any, update_fields: Collection[str] | None, **_: Any) -> None:
    if origins.current.get() and _values(instance, update_fields):
        instance.audit_before = sender.objects.filter(pk=instance.pk).first() or sender()


def _saved(instance: Model, created: bool, update_fields: Collection[str] | None, **_: Any) -> None:
    if not (before := vars(instance).pop("audit_before", None)):
        return
    watched, old = WATCHED[instance._meta.label], _values(before)
    is_new, shown = created and not watched.implicit, watched.shown.split()
    details = {
        name: _difference(None if is_new else old[name], value) if name in shown else None
        for name, value in _values(instance, update_fields).items()
        if value != old[name] and (name in shown or not is_new)
    }
    if details or is_new:
        _record(Action.CREATED if is_new else Action.CHANGED, instance, details)


def _difference(old: Any, new: Any) -> list[Any]:
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = ({key: a[key] for key in a if a[key] != b.get(key)} for a, b in ((old, new), (new, old)))
    return json.loads(json.dumps([old, new], cls=DjangoJSONEncoder))


def _deleted(sender: Any, instance: Model, origin: Any, **_: Any) -> None:
    # What goes along with a deleted project or rule needs no entry of its own.
    if origins.current.get() and getattr(origin, "model", type(origin)) is sender:
        _record(Action.DELETED, instance, {})


def _rerouted(instance: Model, action: str, model: Any, pk_set: set[int], reverse: bool, **_: Any) -> None:
    if origins.current.get() and action in ("post_add", "post_remove") and pk_set and not reverse:
        names = [channel.name for channel in model.objects.filter(pk__in=pk_set)]
        _record(Action.CHANGED, instance, {f"channels_{'added' if action == 'post_add' else 'removed'}": [None, names]})
