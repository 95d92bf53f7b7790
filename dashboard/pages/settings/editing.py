"""The base of every form that edits stored values. It keeps one admin from undoing another's change."""

import json
from collections.abc import Collection
from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.text import get_text_list
from django.utils.translation import gettext as _

# Each field's value as a browser would send it.
Values = dict[str, list[str]]


def _as_sent(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else ["on" if value is True else value]
    texts = (str(item).replace("\r\n", "\n").strip() for item in items if item is not None and item is not False)
    return sorted(filter(None, texts))


class EditForm(forms.Form):
    """Carries the values that the page showed, and is invalid if the stored ones have changed since.

    It then comes back with the other admin's changes merged in, so saving again keeps both. Give it the stored values
    as `initial`, render `form.seen`, and wrap the view in `edit_page`.
    """

    def stored(self) -> Values:
        return {bound.name: _as_sent(bound.field.prepare_value(bound.initial)) for bound in self}

    def overwritten(self) -> Collection[str]:
        """The names of the stored values that saving this form replaces."""
        return self.fields

    def seen(self) -> str:
        return format_html('<input type="hidden" name="seen" value="{}">', json.dumps(self.stored()))

    def full_clean(self) -> None:
        notes = self._merge() if self.is_bound and "seen" in self.data else []
        super().full_clean()
        if notes:
            text = _(
                "Nothing is saved yet. While this page was open, someone changed %s. Check the page, and send it again."
            )
            self.add_error(None, text % get_text_list(notes, _("and")))

    def _merge(self) -> list[str]:
        """Puts the other admin's values into the fields that this one left alone. Describes each of their changes."""
        try:
            seen = dict(json.loads(self.data["seen"]))
        except (ValueError, TypeError, RecursionError):
            seen = {}
        stored, notes = self.stored(), []
        data = self.data = self.data.copy()  # type: ignore[attr-defined]
        for name in self.overwritten():
            theirs, shown = stored.get(name, []), seen.get(name, [])
            if theirs == shown:
                continue
            if name not in self.fields:
                notes.append(name)
            elif (ours := _as_sent(self[name].data)) == shown:
                data.setlist(name, theirs)
                notes.append(_("“%s” (the form now has their value)") % self[name].label)
            elif ours != theirs:
                value = ", ".join(theirs).replace("\n", ", ") or _("nothing")
                text = _("“%(field)s” to %(value)s (the form still has your value)")
                notes.append(text % {"field": self[name].label, "value": value})
        return notes
