"""A project's members and its open invitations."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard.accounts import backends, departure, password_reset
from dashboard.accounts.access import ProjectRequest, edit_page
from dashboard.accounts.models import INVITATION_DAYS, Invitation, Membership, Role
from ingest.models import ApiKey

_OUTCOMES: dict[str, Any] = {
    departure.KeyAction.KEEP: _("The key “%s” still works."),
    departure.KeyAction.INGEST_ONLY: _("The key “%s” now only sends records."),
    departure.KeyAction.REVOKE: _("The key “%s” is revoked."),
}


class KeyActionsForm(forms.Form):
    """One choice for each key that the member may hold. A key made since the page was opened gets its default."""

    def __init__(self, membership: Membership, data: QueryDict | None) -> None:
        super().__init__(data)
        self.keys = {f"key_{key.pk}": key for key in departure.keys_of(membership)}
        for name, key in self.keys.items():
            actions = departure.actions_for(membership, key)
            self.fields[name] = forms.ChoiceField(
                label=f"{key.name} ({key.hint}…): {', '.join(key.scopes)}",
                choices=[choice for choice in departure.KeyAction.choices if choice[0] in actions],
                initial=actions[0],
                required=False,
                widget=forms.RadioSelect,
            )

    def own(self) -> list[forms.BoundField]:
        return [self[name] for name, key in self.keys.items() if key.created_by_id]

    def unattributed(self) -> list[forms.BoundField]:
        return [self[name] for name, key in self.keys.items() if not key.created_by_id]

    def actions(self) -> dict[ApiKey, str]:
        return {key: self.cleaned_data[name] or self[name].initial for name, key in self.keys.items()}


def _memberships(request: ProjectRequest) -> QuerySet[Membership]:
    return request.project.memberships.filter(user__is_superuser=False).select_related("user", "invited_by")


def _open(invitations: QuerySet[Invitation]) -> QuerySet[Invitation]:
    return invitations.filter(expires_at__gt=timezone.now())


@edit_page
def members(request: ProjectRequest) -> HttpResponse:
    if (role := request.POST.get("role")) not in Role.values:
        return _listing(request)
    token = Invitation.issue(request.project, str(role), request.user)
    return _listing(request, invitation_link=settings.PUBLIC_URL + reverse("join", args=[token]), days=INVITATION_DAYS)


def _listing(request: ProjectRequest, **more: object) -> HttpResponse:
    project = request.project
    identities = backends.current_identities().filter(user=OuterRef("user"))
    context = {
        **more,
        "owners": User.objects.filter(is_superuser=True),
        "memberships": _memberships(request).annotate(signs_on=Exists(identities)).order_by("pk"),
        "invitations": _open(project.invitations.select_related("created_by")).order_by("pk"),
    }
    return render(request, "settings/members.html", {"section": "settings", "tab": "members", **context})


@edit_page
def change_member(request: ProjectRequest, member: int) -> HttpResponse:
    membership = get_object_or_404(_memberships(request), pk=member)
    if membership.user == request.user:
        messages.error(request, _("Ask another admin to change your own role."))
    elif "reset" in request.POST:
        return _reset_link(request, membership.user)
    elif request.POST.get("role") == Role.ADMIN:
        membership.grant(Role.ADMIN)
        messages.success(request, _("%s is now an admin.") % membership.user)
    else:
        return _step_down(request, membership)
    return redirect("members", request.project.slug)


def _reset_link(request: ProjectRequest, user: User) -> HttpResponse:
    if refusal := password_reset.refusal(request.user, user):
        messages.error(request, refusal)
        return redirect("members", request.project.slug)
    link = reverse("reset_password", args=[password_reset.issue(request.user, user, timezone.now())])
    return _listing(request, reset_link=settings.PUBLIC_URL + link, reset_for=user, hours=password_reset.HOURS)


def _step_down(request: ProjectRequest, membership: Membership) -> HttpResponse:
    """Asks first, saying what happens to all that the member made."""
    project, name = request.project, membership.user.username
    remove = (request.POST or request.GET).get("role") != Role.VIEWER
    confirmed = ("remove" if remove else "role") in request.POST
    form = KeyActionsForm(membership, request.POST if confirmed else None)
    if form.is_valid():
        actions = form.actions()
        departure.step_down(membership, actions, timezone.now(), remove=remove)
        outcomes = [
            _OUTCOMES[action] % key.name
            for key, action in actions.items()
            if key.created_by_id or action != departure.KeyAction.KEEP
        ]
        done = _("%s is removed.") if remove else _("%s is now a viewer.")
        messages.success(request, " ".join([done % name, *outcomes]))
        return redirect("members", project.slug)
    context = {
        "member": name,
        "remove": remove,
        "comes_back": membership.provider_role if remove else membership.provider_role == Role.ADMIN,
        "form": form,
        "invitations": _open(departure.invitations_of(membership)).count(),
        "channels": project.channels.all(),
        "invited": [other.user.username for other in _memberships(request).filter(invited_by=membership.user)],
    }
    return render(request, "settings/step_down.html", {"section": "settings", **context})


@edit_page
@require_POST
def revoke_invitation(request: ProjectRequest, invitation: int) -> HttpResponse:
    get_object_or_404(request.project.invitations, pk=invitation).delete()
    messages.success(request, _("The invitation is revoked. Its link no longer works."))
    return redirect("members", request.project.slug)
