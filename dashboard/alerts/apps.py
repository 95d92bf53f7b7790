from django.apps import AppConfig
from django.db.models.signals import post_save


class AlertsConfig(AppConfig):
    name = "dashboard.alerts"

    def ready(self) -> None:
        from dashboard.alerts.defaults import give_to_new_project

        post_save.connect(give_to_new_project, sender="ingest.Project")
