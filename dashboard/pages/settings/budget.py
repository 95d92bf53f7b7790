"""The form for a project's disk budget. Projects share the disk, so only an admin of every project may change it."""

from django import forms
from django.utils.translation import gettext_lazy as _

from ingest.models import DiskUse

_MB = 2**20


class BudgetForm(forms.Form):
    megabytes = forms.IntegerField(
        label=_("Budget in MB"), min_value=10, max_value=10**8, widget=forms.NumberInput({"style": "max-width: 12em"})
    )

    @staticmethod
    def initial_for(use: DiskUse) -> dict[str, int]:
        return {"megabytes": use.budget // _MB}

    def save(self, use: DiskUse) -> None:
        changes = {"budget": self.cleaned_data["megabytes"] * _MB, "unthinnable": 0}
        DiskUse.objects.update_or_create(project=use.project, defaults=changes)
