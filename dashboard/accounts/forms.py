from typing import Any

from django.contrib.auth.forms import AuthenticationForm, UserCreationForm
from django.core.exceptions import ValidationError
from django.utils import timezone

from dashboard.accounts import throttle


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "That username and password do not match."}

    def clean(self) -> dict[str, Any]:
        assert self.request
        username, address = self.cleaned_data.get("username", ""), self.request.META.get("REMOTE_ADDR", "")
        if not throttle.begin(username, address, timezone.now()):
            raise ValidationError(f"Too many failed logins. Try again in {throttle.WINDOW.seconds // 60} minutes.")
        cleaned = super().clean()
        if self.get_user():
            throttle.succeeded(username, address)
        return cleaned


class NewAccountForm(UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = self.fields["password2"].help_text = ""
        self.fields["password1"].help_text = "At least 10 characters."
