from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dashboard.accounts import password_reset, throttle
from dashboard.accounts.backends import uses_sign_on
from dashboard.audit import logins

_PASSWORD_RULE = _("At least 10 characters.")


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": _("That username and password do not match.")
    }

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and (errors := self.non_field_errors()):
            logins.failed("password", str(errors[0]), self.cleaned_data.get("username", ""))

    def clean(self) -> dict[str, Any]:
        assert self.request
        username, address = self.cleaned_data.get("username", ""), self.request.META.get("REMOTE_ADDR", "")
        if not throttle.begin(username, address, timezone.now()):
            raise ValidationError(
                _("Too many failed logins. Try again in %d minutes.") % (throttle.WINDOW.seconds // 60)
            )
        cleaned = super().clean()
        if self.get_user():
            throttle.succeeded(username, address)
        return cleaned

    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if uses_sign_on(user):
            raise ValidationError(_("This account logs in by single sign-on."))


class NewAccountForm(UserCreationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = self.fields["password2"].help_text = ""
        self.fields["password1"].help_text = _PASSWORD_RULE


class NewPasswordForm(SetPasswordForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text, self.fields["new_password2"].help_text = _PASSWORD_RULE, ""
        self.fields["new_password2"].label = _("New password again")

    def save(self, commit: bool = True) -> Any:
        password_reset.cancel(self.user)
        return super().save(commit)


class ChangePasswordForm(NewPasswordForm, PasswordChangeForm):
    pass


class OwnPasswordForm(forms.Form):
    password = forms.CharField(
        label=_("Your password"), strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user

    def clean_password(self) -> None:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise ValidationError(_("That is not your password."))
