from django.urls import URLPattern, URLResolver, include, path

from dashboard.accounts.submissions import repeatable
from dashboard.pages import home
from dashboard.pages.analysis import check, compare, ranking, retries, run, runs, sample, samples, tools
from dashboard.pages.analysis.failures import factors, group, groups
from dashboard.pages.analysis.overview.page import overview
from dashboard.pages.settings import audit, keys, members, prices, project, retention, system, upload

_of_a_project: list[URLPattern | URLResolver] = [
    path("", overview, name="overview"),
    path("failures", groups.failure_list, name="failures"),
    path("failures/trends", repeatable(groups.group_trends), name="group_trends"),
    path("failures/common", factors.factors_page, name="factors"),
    path("failures/<int:group>", group.group_page, name="group"),
    path("failures/<int:group>/state", group.change_group, name="change_group"),
    path("failures/<int:group>/regression-set.jsonl", group.regression_set, name="regression_set"),
    path("models", ranking.models, name="models"),
    path("compare", compare.compare, name="compare"),
    path("retries", retries.retries_page, name="retries"),
    path("tools", tools.tool_list, name="tools"),
    path("tools/<int:tool>", tools.tool_page, name="tool"),
    path("tools/trends", repeatable(tools.tool_trends), name="tool_trends"),
    path("runs", runs.run_list, name="runs"),
    path("runs.csv", runs.export_csv, name="export_runs"),
    path("run", run.run_page, name="run"),
    path("samples", samples.sample_list, name="samples"),
    path("samples.csv", samples.export_csv, name="export_csv"),
    path("samples.jsonl", samples.export_records, name="export_records"),
    path("sample", sample.sample, name="sample"),
    path("check", repeatable(check.check), name="check"),
    path("alerts/", include("dashboard.pages.alerts.urls")),
    path("settings", project.settings, name="settings"),
    path("settings/prices", prices.prices, name="prices"),
    path("settings/data", retention.retention, name="retention"),
    path("settings/audit", audit.audit_log, name="audit_log"),
    path("settings/system", system.system, name="system"),
    path("settings/keys", keys.keys, name="keys"),
    path("settings/keys/<int:key>/revoke", keys.revoke_key, name="revoke_key"),
    path("settings/members", members.members, name="members"),
    path("settings/import", upload.upload, name="upload"),
    path("settings/members/<int:member>", members.change_member, name="change_member"),
    path("settings/invitations/<int:invitation>/revoke", members.revoke_invitation, name="revoke_invitation"),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("projects/new", project.new_project, name="new_project"),
    path("p/<slug>/", include(_of_a_project)),
]
