from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render

from dashboard.accounts.access import ProjectRequest, projects_of
from ingest.models import Series


@login_required
def home(request: ProjectRequest) -> HttpResponse:
    """Opens the first project that has traffic, the demo last. With `?real`, never the demo."""
    projects = list(projects_of(request.user))
    if "real" in request.GET:
        projects = [project for project in projects if not project.is_demo]
    if not projects:
        return redirect("new_project") if request.user.is_superuser else render(request, "accounts/no_projects.html")
    busy = set(Series.objects.filter(project__in=projects).values_list("project", flat=True).distinct())
    return redirect("overview", next((project for project in projects if project.pk in busy), projects[0]).slug)
