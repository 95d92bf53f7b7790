import os
import re
import subprocess
import sys
from datetime import timedelta
from unittest import mock

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from dashboard.accounts import backends, first_run
from dashboard.accounts.models import Identity, Invitation, Membership
from dashboard.accounts.sign_on.person import Person
from dashboard.audit.models import Entry
from dashboard.config import sign_on
from dashboard.config.environment import SetupError
from ingest.models import ApiKey, Project
from tests.oidc import running_provider
from tests.operations.traffic import PASSWORD
from tests.server import free_port

ROLES = "group:platform=superuser; group:cn=shop,ou=teams=admin@shop; domain:Example.com=viewer@*"
TEAM = ["cn=shop,ou=teams"]
VERIFIED = {"email": "dev@example.com", "email_verified": True}


def read(env):
    with mock.patch.dict(os.environ, env):
        return sign_on.read(), sign_on.password_login()


def configure(settings, env):
    settings.SIGN_ON, settings.PASSWORD_LOGIN = read(env)
    settings.AUTHENTICATION_BACKENDS = [backends.PASSWORD] * settings.PASSWORD_LOGIN + [backends.SIGN_ON]


@pytest.fixture(scope="module")
def running():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def provider(running, settings, project):
    configure(settings, running.environment(ROLES))
    User.objects.create_superuser("owner", "owner@example.com", PASSWORD)
    return running


def authorize(provider, url, subject="dev"):
    """The address to which the provider sends the browser back."""
    return provider.http.post(url, data={"sub": subject}).headers["Location"]


def log_in(provider, start="/sso", subject="dev", **claims):
    browser = Client()
    provider.knows(subject, **claims)
    browser.answer = browser.get(authorize(provider, browser.get(start).url, subject))
    return browser


def roles():
    return dict(Membership.objects.values_list("project__slug", "role"))


def is_refused(answer, reason):
    return answer.status_code == 403 and reason in answer.text and not answer.wsgi_request.user.is_authenticated


@pytest.mark.parametrize(
    "claims",
    [
        {},
        {"groups": ["Platform", "shop"]},
        {"email": "dev@example.com"},
        {"email": "dev@example.com", "email_verified": "false"},
        {"email": "dev@sub.example.com", "email_verified": True},
        {"email": "example.com@other.test", "email_verified": True},
    ],
)
def test_someone_whom_nothing_maps_gets_no_account(provider, claims):
    assert is_refused(log_in(provider, **claims).answer, "no access") and User.objects.count() == 1


def test_a_role_in_a_project_that_does_not_exist_makes_no_account_and_is_logged(provider, settings, caplog):
    configure(settings, provider.environment("group:team=admin@shpo"))
    assert is_refused(log_in(provider, groups=["team"]).answer, "no access") and User.objects.count() == 1
    assert "'shpo', but there is no such project" in caplog.text


@pytest.mark.parametrize(
    ("claims", "username"),
    [
        (VERIFIED | {"preferred_username": "sam"}, "dev@example.com"),
        ({"email": "dev@example.com", "preferred_username": "sam", "name": "Sam Jones"}, "sam"),
        ({"email": "dev@example.com", "name": "Sam Jones"}, "SamJones"),
        ({}, "dev"),
    ],
)
def test_an_account_is_named_after_the_best_claim(provider, claims, username):
    log_in(provider, groups=TEAM, **claims)
    assert Identity.objects.get().user.username == username


def test_groups_and_a_verified_domain_give_the_highest_role_in_each_project(provider):
    Project.named("Other")
    browser = log_in(provider, "/sso?next=/p/shop/settings", groups=TEAM, **VERIFIED)
    assert browser.answer.url == "/p/shop/settings" and roles() == {"shop": "admin", "other": "viewer"}
    assert browser.session.get_expiry_date() <= timezone.now() + timedelta(hours=12)
    assert log_in(provider, "/sso?next=//other.test/", **VERIFIED).answer.url == "/"


@pytest.mark.parametrize("verified", [True, False])
def test_an_address_or_a_name_never_finds_an_account(provider, verified):
    log_in(provider, groups=TEAM, email="owner@example.com", email_verified=verified, preferred_username="OWNER")
    log_in(provider, subject="twin", groups=TEAM, email="owner@example.com", email_verified=verified)
    log_in(provider, groups=TEAM, email="renamed@example.com")
    assert User.objects.count() == 3 and Identity.objects.filter(user__is_superuser=False).count() == 2


def test_the_same_subject_at_another_issuer_is_someone_else(provider):
    Identity.objects.create(user=User.objects.get(), issuer="https://other.test", subject="dev")
    assert is_refused(log_in(provider).answer, "no access")


@pytest.mark.parametrize("groups", [TEAM, ["platform"]])
def test_losing_a_group_loses_its_role_in_every_browser_with_the_keys_and_invitations(provider, project, groups):
    earlier = log_in(provider, groups=groups, **VERIFIED)
    earlier.post("/p/shop/settings/keys", {"name": "Mine", "scopes": ["read"], "requests_per_second": 1})
    earlier.post("/p/shop/settings/members", {"role": "admin"})
    ApiKey.issue(project, "Command line", ["read"])
    assert Invitation.objects.exists()

    log_in(provider, **VERIFIED)
    assert [earlier.get(page).status_code for page in ("/p/shop/", "/p/shop/settings")] == [200, 403]
    assert dict(ApiKey.objects.values_list("name", "revoked_at")).items() > {("Command line", None)}
    assert ApiKey.objects.get(name="Mine").revoked_at and not Invitation.objects.exists()

    assert is_refused(log_in(provider).answer, "no access") and earlier.get("/p/shop/").status_code == 404


def test_an_invitation_works_once_needs_no_group_and_outlasts_one(provider, project):
    start = f"/sso?join={Invitation.issue(project, 'viewer')}"
    assert start in Client().get(start.replace("/sso?join=", "/join/")).text
    assert log_in(provider, start).answer.url == "/p/shop/"
    assert is_refused(log_in(provider, start, "second").answer, "has been used")
    for groups, role in ((TEAM, "admin"), ([], "viewer")):
        log_in(provider, groups=groups)
        assert roles() == {"shop": role}


def test_inviting_oneself_does_not_keep_a_groups_role(provider):
    browser = log_in(provider, groups=TEAM)
    browser.post(re.search(r"/join/[\w-]+", browser.post("/p/shop/settings/members", {"role": "admin"}).text)[0])
    log_in(provider)
    assert roles() == {}


def test_the_members_page_says_that_a_role_comes_from_the_provider(provider, admin):
    log_in(provider, groups=TEAM)
    member = f"/p/shop/settings/members/{Membership.objects.get(provider_role='admin').pk}"
    assert "From single sign-on" in admin.get("/p/shop/settings/members").text
    assert "next login brings it back" in admin.get(member).text
    assert "no password to reset" in admin.post(member, {"reset": ""}, follow=True).text


def test_only_the_first_run_link_makes_the_first_account_and_it_needs_no_group(provider):
    User.objects.all().delete()
    start = f"/sso?setup={first_run.setup_link().rpartition('/')[2]}"
    assert is_refused(log_in(provider, groups=["platform"]).answer, "no admin yet")
    assert is_refused(log_in(provider, "/sso?setup=wrong").answer, "has been used")

    log_in(provider, start, groups=["platform"])
    assert log_in(provider).get("/projects/new").status_code == 200
    assert is_refused(log_in(provider, start, "second").answer, "has been used")


def test_an_account_is_connected_with_its_password_which_then_stops_working(provider, client):
    provider.knows("dev")
    client.force_login(User.objects.get())
    assert "not your password" in client.post("/sso/connect", {"password": "wrong"}).text
    url = client.post("/sso/connect", {"password": PASSWORD})["Refresh"].partition("url=")[2]
    assert "You now log in with" in client.get(authorize(provider, url), follow=True).text
    assert log_in(provider).get("/projects/new").status_code == 200 and User.objects.count() == 1

    owner = User.objects.get()
    assert not owner.has_usable_password()
    owner.set_password(PASSWORD)
    owner.save()
    assert "logs in by single sign-on" in Client().post("/login", {"username": "owner", "password": PASSWORD}).text


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider):
    provider.knows("dev", groups=TEAM)
    ours, theirs = Client(), Client()
    theirs.get("/sso")
    back = authorize(provider, ours.get("/sso").url)
    for browser, address in ((theirs, back), (ours, back.replace("state=", "state=x")), (ours, "/sso/callback")):
        assert is_refused(browser.get(address), "did not begin in this browser")
    assert [ours.get(back).status_code for _ in "12"] == [302, 403]


def test_the_cookie_of_a_login_needs_no_quotes_and_fits_no_other_login(provider):
    provider.knows("dev", groups=TEAM)
    ours, theirs = Client(), Client()
    theirs.get("/sso?next=/p/shop/?a=1,2")
    back = authorize(provider, ours.get("/sso").url)
    [own], [other] = ours.cookies.values(), theirs.cookies.values()
    assert re.fullmatch(r"[\w:-]+", other.coded_value)
    ours.cookies[own.key] = other.value
    assert is_refused(ours.get(back), "did not begin in this browser")


@pytest.mark.parametrize("changed", ["nonce", "code_challenge", "client_id"])
def test_a_code_that_was_made_for_another_login_is_refused(provider, client, changed):
    provider.knows("dev", groups=TEAM)
    back = authorize(provider, client.get("/sso").url.replace(f"{changed}=", f"{changed}=x"))
    assert is_refused(client.get(back), "not accepted")


def test_a_refusal_and_a_provider_that_is_down_are_explained(provider, client, settings):
    denied = provider.http.post(client.get("/sso").url, data={"action": "deny"}).headers["Location"]
    assert is_refused(client.get(denied), "did not")
    configure(settings, provider.environment("") | {"TOOLVITALS_OIDC_ISSUER": f"http://127.0.0.1:{free_port()}"})
    assert "did not answer properly" in client.get("/sso").text


def test_with_passwords_off_none_works_and_their_sessions_end(provider, project, settings, client):
    client.force_login(User.objects.get())
    configure(settings, provider.environment(ROLES) | {"TOOLVITALS_PASSWORD_LOGIN": "off"})
    calls = len(provider.calls)
    assert client.get("/p/shop/").status_code == 302
    refused = Client().post("/login", {"username": "owner", "password": PASSWORD})
    assert refused.status_code == 200 and 'type="password"' not in refused.text
    account = {"username": "new", "password1": PASSWORD, "password2": PASSWORD}
    Client().post(f"/join/{Invitation.issue(project, 'viewer')}", account)
    assert User.objects.count() == 1 and len(provider.calls) == calls


def test_when_it_is_off_it_has_no_pages_and_its_libraries_are_not_loaded(db, client):
    assert [client.get(page).status_code for page in ("/sso", "/sso/callback")] == [404, 404]
    assert "/sso" not in client.get("/login").text
    code = "import sys, django; django.setup(); import dashboard.config.urls; print(*sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings_without_database"}
    loaded = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True)
    assert not {"authlib", "joserfc", "requests"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("OIDC_ISSUER", "http://login.example.com", "https://"),
        ("OIDC_ISSUER", "login.example.com", "not a valid address"),
        ("OIDC_CLIENT_ID", "", "needs both"),
        ("OIDC_ROLES", "group:devs=admin", "cannot read"),
        ("OIDC_ROLES", "group:a=viewer@shop, group:b=admin@shop", "cannot read"),
        ("PASSWORD_LOGIN", "never", "on or off"),
    ],
)
def test_a_mistake_in_the_settings_stops_the_start_with_a_hint(running, name, value, hint):
    with pytest.raises(SetupError, match=hint):
        read(running.environment("") | {f"TOOLVITALS_{name}": value})


def test_passwords_cannot_be_turned_off_without_a_provider():
    with pytest.raises(SetupError, match="no one could log in"):
        read({"TOOLVITALS_PASSWORD_LOGIN": "off"})


def test_groups_are_found_at_a_dotted_path_or_under_a_name_with_dots():
    claims = {"sub": "dev", "realm_access": {"roles": ["a", {}]}, "https://example.com/groups": "b"}
    names = ("realm_access.roles", "https://example.com/groups", "sub.none")
    assert [Person.of(claims, "", name).groups for name in names] == [{"a"}, {"b"}, set()]


def test_a_private_google_account_has_no_domain():
    claims, google = {"sub": "dev", **VERIFIED}, "https://accounts.google.com"
    assert [Person.of(claims | more, google, "").domain for more in ({}, {"hd": "example.com"})] == ["", "example.com"]


def test_the_audit_log_has_its_logins_its_refusals_and_the_roles_that_it_gave(provider):
    log_in(provider, email="dev@other.test", email_verified=True)
    log_in(provider, groups=TEAM, **VERIFIED)
    refusal, *_, role, login = Entry.objects.order_by("pk")
    assert refusal.action == "failed_login" and refusal.name.startswith("dev@other.test has no access")
    assert (role.actor, role.name, role.details) == ("Single sign-on", "dev@example.com", {"role": [None, "admin"]})
    assert (login.actor, login.action, login.kind) == ("dev@example.com", "login", "sign_on")


def test_the_audit_log_tells_refused_people_apart_and_names_their_accounts(provider):
    log_in(provider, groups=TEAM)
    for subject in ("dev", "second", "third"):
        log_in(provider, subject=subject)
    log_in(provider, "/sso?join=wrong")
    refusals = Entry.objects.filter(action="failed_login").order_by("pk")
    assert [(entry.actor, entry.name.split()[0]) for entry in refusals] == [
        ("dev", "dev"),
        ("", "second"),
        ("", "third"),
        ("dev", "That"),
    ]
