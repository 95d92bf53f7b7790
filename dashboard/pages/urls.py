from django.urls import include, path

from dashboard.pages import home, keys, members, prices, retention, settings, system, upload

_of_a_project = [
    path("", settings.settings, name="overview"),
    path("settings", settings.settings, name="settings"),
    path("settings/prices", prices.prices, name="prices"),
    path("settings/data", retention.retention, name="retention"),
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
    path("projects/new", settings.new_project, name="new_project"),
    path("p/<slug>/", include(_of_a_project)),
]
