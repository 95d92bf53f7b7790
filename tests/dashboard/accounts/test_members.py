import re

from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from dashboard.accounts.models import Invitation, Membership
from ingest.models import ApiKey, Project
from tests.conftest import Api, signed_in
from tests.operations.traffic import PASSWORD
from tests.records import chat

MEMBERS, KEYS = "/p/shop/settings/members", "/p/shop/settings/keys"
ACCOUNT = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}


def invite(admin, role):
    return re.search(r"/join/[\w-]+", admin.post(MEMBERS, {"role": role}).text)[0]


def test_an_invitation_works_once_and_gives_its_role_in_its_project_alone(admin):
    Project.named("Other")
    link, newcomer = invite(admin, "viewer"), Client()
    assert link not in admin.get(MEMBERS).text and Invitation.objects.get().digest not in link
    assert newcomer.get(link).status_code == 200
    assert newcomer.post(link, ACCOUNT | {"username": "ADMIN-of-shop"}).status_code == 200

    assert newcomer.post(link, ACCOUNT | {"role": "admin", "is_superuser": "on"}).url == "/p/shop/"
    assert [newcomer.get(path).status_code for path in (KEYS, "/p/other/", "/projects/new")] == [403, 404, 403]
    assert Client().post(link, ACCOUNT | {"username": "second"}).status_code == 404


def test_an_expired_or_revoked_invitation_is_refused(admin):
    expired = invite(admin, "admin")
    Invitation.objects.update(expires_at=timezone.now())
    revoked = invite(admin, "admin")
    admin.post(f"/p/shop/settings/invitations/{Invitation.objects.latest('pk').pk}/revoke")

    assert [Client().post(link, ACCOUNT).status_code for link in (expired, revoked)] == [404, 404]
    assert User.objects.count() == 1


def test_an_invitation_raises_an_existing_role_and_never_lowers_one(admin, viewer):
    link = invite(admin, "admin")
    viewer.get(link)
    assert viewer.get(KEYS).status_code == 403
    viewer.post(link)
    viewer.post(invite(admin, "viewer"))
    assert viewer.get(KEYS).status_code == 200


def test_a_change_of_role_holds_from_the_next_request(admin, viewer):
    member = f"{MEMBERS}/{Membership.objects.get(role='viewer').pk}"
    for change, status in (
        ({"role": "admin"}, 200),
        ({"role": "viewer"}, 403),
        ({"role": "x"}, 403),
        ({"remove": ""}, 404),
    ):
        admin.post(member, change)
        assert viewer.get(KEYS).status_code == status


def test_an_admin_cannot_leave_the_project_without_one(admin):
    admin.post(f"{MEMBERS}/{Membership.objects.get().pk}", {"remove": ""})
    assert Membership.objects.get().role == "admin"


def test_a_key_is_shown_once_stored_hashed_held_to_its_scopes_and_revoked_at_once(admin, client):
    made = admin.post(KEYS, {"name": "App", "scopes": ["ingest"], "requests_per_second": 100})
    token = re.search(r"tv_\w{40}", made.text)[0]
    headers = {"Authorization": f"Bearer {token}"}

    def send():
        return client.post("/api/v1/attempts", chat("a"), content_type="application/json", headers=headers).status_code

    assert "no-store" in made.headers["Cache-Control"]
    assert token not in admin.get(KEYS).text and token not in str(ApiKey.objects.values())
    assert (send(), client.get("/api/v1/status", headers=headers).status_code) == (200, 403)
    admin.post(f"{KEYS}/{ApiKey.objects.get().pk}/revoke")
    assert send() == 401


def test_two_projects_may_use_one_id_and_see_only_their_own(api, client):
    other = Api(client, Project.named("Other"))
    api.send([chat("same", release="ours"), chat("only-ours")])
    assert other.send([chat("same", release="theirs")])["accepted"] == 1

    assert other.read("attempts/same")["release"] == "theirs"
    assert other.get("/api/v1/attempts/only-ours").status_code == 404
    assert (api.total()["attempts"], other.total()["attempts"]) == (2, 1)
    assert signed_in(other.project, "admin").get("/p/shop/").status_code == 404
