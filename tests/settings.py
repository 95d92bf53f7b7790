from dashboard.config.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would list every static file.
WHITENOISE_AUTOREFRESH = True
