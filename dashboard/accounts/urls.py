from django.contrib.auth.views import LoginView, LogoutView, PasswordChangeView
from django.urls import path

from dashboard.accounts import first_run, views
from dashboard.accounts.forms import LoginForm

_login = LoginView.as_view(
    template_name="accounts/login.html", form_class=LoginForm, extra_context={"first_run": first_run.is_pending}
)

urlpatterns = [
    path("login", _login, name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path(
        "password", PasswordChangeView.as_view(template_name="accounts/password.html", success_url="/"), name="password"
    ),
    path("setup/<token>", views.setup, name="setup"),
    path("join/<token>", views.join, name="join"),
]
