"""Who may see and change a project. Every page under /p/ is wrapped in one of these."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils import timezone
from django.views.decorators.cache import never_cache

from dashboard.accounts.models import Role
from ingest.models import Project

View = Callable[..., HttpResponseBase]


class ProjectRequest(HttpRequest):
    user: User
    project: Project
    # All that the user may see, for the switcher.
    projects: list[Project]
    is_admin: bool


def projects_of(user: User) -> QuerySet[Project]:
    return Project.objects.all() if user.is_superuser else Project.objects.filter(memberships__user=user)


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
