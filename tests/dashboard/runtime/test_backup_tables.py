import io

from django.apps import apps
from django.db import connection

from dashboard.runtime import backup


def test_a_backup_holds_every_table_but_sessions_without_anyone_listing_it(transactional_db, request):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE added_later AS SELECT 1 AS one")
    request.addfinalizer(lambda: connection.cursor().execute("DROP TABLE added_later"))

    tables = backup.write(io.BytesIO(), None).tables

    assert tables["added_later"] == backup.SavedTable(["one"], 1)
    assert {model._meta.db_table for model in apps.get_models() if model._meta.managed} - {*tables} == {
        "django_session"
    }
