import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from dashboard.accounts import first_run, throttle
from dashboard.accounts.models import LoginTry
from tests.operations.traffic import PASSWORD

ACCOUNT = {"username": "owner", "password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture
def owner(db):
    return User.objects.create_superuser("owner", password=PASSWORD)


def log_in(password=PASSWORD, address="127.0.0.1", username="owner", **fields):
    return Client().post("/login", {"username": username, "password": password, **fields}, REMOTE_ADDR=address)


def test_the_first_run_link_makes_one_admin_once(db, client):
    link = first_run.setup_link()
    assert "Open the link" in client.get("/login").text and link.rpartition("/")[2] not in client.get("/login").text
    for wrong in (link[:-1], f"{link}0", "/setup/é"):
        assert client.post(wrong, ACCOUNT).status_code == 404
    assert "too common" in client.post(link, ACCOUNT | {"password1": "1234567890", "password2": "1234567890"}).text

    assert client.post(link, ACCOUNT, follow=True).redirect_chain[-1][0] == "/p/my-app/"
    assert Client().post(link, ACCOUNT | {"username": "second"}).status_code == 404
    assert list(User.objects.values_list("username", "is_superuser")) == [("owner", True)]
    assert first_run.setup_link() is None


def test_the_first_run_link_differs_between_installations(db, settings):
    first = first_run.setup_link()
    settings.SECRET_KEY = "another"
    assert first_run.setup_link() != first


def test_five_wrong_guesses_stop_that_address_for_five_minutes_and_no_one_else(owner):
    for name in ("owner", "OWNER", "Owner", " owner", "ｏwner"):
        assert "do not match" in log_in("wrong", username=name).text
    assert "Too many failed logins" in log_in().text
    assert log_in(address="127.0.0.2").status_code == 302

    LoginTry.objects.update(at=timezone.now() - throttle.WINDOW - timedelta(seconds=1))
    assert log_in().status_code == 302


def test_guesses_spread_over_addresses_or_names_are_stopped_too(db):
    now = timezone.now()
    assert sum(throttle.begin("owner", f"127.0.1.{n}", now) for n in range(40)) == 30
    assert sum(throttle.begin(f"user{n}", "127.0.0.2", now) for n in range(110)) == 100


def test_good_logins_are_never_throttled(owner):
    assert {log_in().status_code for _ in range(8)} == {302}


@pytest.mark.parametrize("odd", ["", "a\0b", "x" * 5000])
def test_an_odd_name_or_forwarded_address_is_only_a_failed_login(owner, odd):
    assert log_in(username=odd).status_code == log_in("wrong", address=odd).status_code == 200


def test_a_login_never_leads_to_another_site(owner):
    assert log_in(next="https://example.com/").url == "/"
    assert log_in(next="/password").url == "/password"


def test_a_new_password_ends_the_other_logins(owner):
    here, there = Client(), Client()
    here.force_login(owner)
    there.force_login(owner)
    here.post("/password", {"old_password": PASSWORD, "new_password1": "x" + PASSWORD, "new_password2": "x" + PASSWORD})
    assert (here.get("/password").status_code, there.get("/password").status_code) == (200, 302)

    here.post("/logout")
    assert here.get("/password").status_code == 302


def test_a_form_needs_its_token_and_our_origin(owner):
    browser = Client(enforce_csrf_checks=True)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login").text)[1]
    fields = {"username": "owner", "password": PASSWORD}
    assert browser.post("/login", fields).status_code == 403
    fields["csrfmiddlewaretoken"] = token
    assert browser.post("/login", fields, headers={"Origin": "https://example.com"}).status_code == 403

    cookie = browser.post("/login", fields).cookies["toolvitals_session"]
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")


@pytest.mark.parametrize("path", ["/login", "/nowhere", "/api/v1/docs", "/api/v1/status"])
def test_every_answer_forbids_foreign_and_inline_scripts_and_shows_no_debug_page(db, client, path):
    response = client.get(path)
    policy = dict(rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; "))
    assert policy.get("script-src", policy["default-src"]) == "'self'" and policy["frame-ancestors"] == "'none'"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert "URLconf" not in response.text and not re.search(r'(src|href)="(https?:)?//', response.text)
