"""Who may see and change a project. Every page under /p/ is wrapped in one of these."""

from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils import timezone
from django.views.decorators.cache import never_cache

from dashboard.accounts.models import Role
from dashboard.accounts.submissions import View, acts
from ingest.models import Project
from ingest.storage import sql


class ProjectRequest(HttpRequest):
    user: User
    project: Project
    # All that the user may see, for the switcher.
    projects: list[Project]
    is_admin: bool


def projects_of(user: User) -> QuerySet[Project]:
    return Project.objects.all() if user.is_superuser else Project.objects.filter(memberships__user=user)


def admins_of(project: Project) -> QuerySet[User]:
    return User.objects.filter(Q(is_superuser=True) | Q(memberships__project=project, memberships__role=Role.ADMIN))


def member_page(view: View) -> View:
    @login_required
    @never_cache
    @wraps(view)
    def guarded(request: ProjectRequest, slug: str, **arguments: Any) -> HttpResponseBase:
        user = request.user
        request.projects = list(projects_of(user))
        project = next((project for project in request.projects if project.slug == slug), None)
        if not project:
            raise Http404
        request.project = project
        request.is_admin = user.is_superuser or user.memberships.filter(project=project, role=Role.ADMIN).exists()
        with timezone.override(project.zone):
            return view(request, **arguments)

    return guarded


def admin_page(view: View) -> View:
    @member_page
    @wraps(view)
    def guarded(request: ProjectRequest, **arguments: Any) -> HttpResponseBase:
        if not request.is_admin:
            raise PermissionDenied
        return view(request, **arguments)

    return guarded


def edit_page(view: View) -> View:
    """An admin's page that reads, changes and saves. A project's submissions to such pages run one at a time."""
    reloading = admin_page(view)

    @admin_page
    @wraps(view)
    def guarded(request: ProjectRequest, **arguments: Any) -> HttpResponseBase:
        if not acts(request):
            return view(request, **arguments)
        # The lock belongs to the connection, so the view must not release that.
        lock = {"name": f"toolvitals.edit.{request.project.pk}"}
        sql.run("SELECT pg_advisory_lock(hashtext(%(name)s))", lock)
        try:
            # The project and the user's role may have changed during the wait.
            return reloading(request, request.project.slug, **arguments)
        finally:
            sql.run("SELECT pg_advisory_unlock(hashtext(%(name)s))", lock)

    return guarded
