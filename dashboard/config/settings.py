"""Django's settings. `dashboard.runtime.database` puts the database and the secret key in the environment first."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.management.utils import get_random_secret_key
from psycopg.conninfo import conninfo_to_dict

from dashboard.config import environment, sign_on

_package = Path(__file__).resolve().parent.parent
# A wheel carries the templates and static files inside the package; a checkout has them beside it.
_assets = _package / "bundled" if (_package / "bundled").is_dir() else _package.parent

DEBUG = False
SECRET_KEY = os.environ.get("TOOLVITALS_SECRET_KEY") or get_random_secret_key()
PUBLIC_URL = environment.public_url() or "http://127.0.0.1:8000"
WEBHOOK_ALLOW = environment.webhook_allow()
HEARTBEAT_URL = environment.heartbeat_url()
DATABASE_URL = environment.database_url()
BROKER_URL = environment.broker_url()

# Links are built from PUBLIC_URL, never from the Host header, and every page needs a login.
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = urlsplit(PUBLIC_URL).scheme == "https"
# Cookies ignore ports, so the usual names would clash with other Django apps on this host.
SESSION_COOKIE_NAME = "toolvitals_session"
CSRF_COOKIE_NAME = "toolvitals_csrf"
# In a cookie, a message would outlive the login and reach the browser's next user.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "ingest",
    "dashboard.accounts",
    "dashboard.audit",
    "dashboard.metrics",
    "dashboard.rollups",
    "dashboard.alerts",
    "dashboard.pages",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.config.middleware.content_security_policy",
    "dashboard.config.middleware.keyed_shortcut",
    "dashboard.config.middleware.StaticFiles",
    "dashboard.accounts.submissions.SubmitOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "dashboard.audit.middleware.AuditLog",
    "dashboard.config.middleware.DatabaseOutage",
]
ROOT_URLCONF = "dashboard.config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.accounts.backends.template_context",
            ],
            "builtins": [
                "django.templatetags.i18n",
                "dashboard.pages.templatetags.figures",
                "dashboard.pages.templatetags.frame",
                "dashboard.pages.templatetags.notices",
                "dashboard.pages.templatetags.tables",
            ],
        },
    }
]

# Compiling our wide aggregates takes longer than running them, and so does starting workers for all but the largest.
_SESSION = "-c jit=off -c parallel_setup_cost=50000 -c tcp_keepalives_idle=30 -c tcp_keepalives_interval=3"
_connection: dict[str, Any] = conninfo_to_dict(DATABASE_URL)
DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _connection.pop("dbname", "toolvitals"),
        **{name.upper(): _connection.pop(name, "") for name in ("user", "password", "host", "port")},
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 5,
            "prepare_threshold": 5,
            # Either end notices within a minute that the other machine is gone. A job's lock is held until then.
            "keepalives_idle": 30,
            "keepalives_interval": 3,
            "tcp_user_timeout": 60_000,
            **_connection,
            "options": f"{_SESSION} {_connection.get('options', '')}",
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

SIGN_ON = sign_on.read()
PASSWORD_LOGIN = sign_on.password_login()
AUTHENTICATION_BACKENDS = [
    *(["django.contrib.auth.backends.ModelBackend"] if PASSWORD_LOGIN else []),
    *(["dashboard.accounts.backends.SignOnBackend"] if SIGN_ON else []),
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = "/static/"
_plotly = find_spec("plotly")
assert _plotly and _plotly.origin
STATICFILES_DIRS = [_assets / "static", ("plotly", Path(_plotly.origin).parent / "package_data")]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 365 * 86_400

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    # A busy server refuses thousands of requests, and a line for each would bury the cause.
    "filters": {"no_503": {"()": lambda: lambda record: getattr(record, "status_code", None) != 503}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR", "filters": ["no_503"]}},
}
