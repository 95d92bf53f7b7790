import pytest
from django.db import connection, transaction

from dashboard.rollups import folding
from ingest import flags, pipeline
from ingest.attempt import Attempt
from ingest.core.kinds import Kind
from ingest.sources.native import to_record
from ingest.storage import sql
from ingest.storage.queries import lookup, search, writes
from ingest.storage.queries.changes import ATTEMPTS
from ingest.storage.schema import add_columns
from tests.records import BROKEN, chat

RELEASED_KINDS = """
    provider_error refused empty_response truncated malformed_json call_in_text missing_call unknown_tool bad_call_id
    wrong_type missing_required enum_violation unexpected_property constraint_violation rejected_by_app duplicate_call
    call_loop broken_history tool_error risky_argument sensitive_call needs_review
"""
STORED_FLAGS = {
    22: "STARTS_RUN EXECUTED ANSWERED LAST_CALL INTERRUPTED OWN_TRACE",
    30: """FAILED UNCHECKED ACCEPTED CALL_ATTEMPT OFFERED_TOOLS CALLED PARALLEL REPAIRED COERCED GRADED CORRECT UNPRICED
        ESTIMATED_PRICE OWN_PRICE STREAMED STRICT KEPT HAS_PRICE_INPUTS""",
    50: "RETRY ADDS_COST ANCHOR FIRST_TRY RECOVERED LOST INFERRED PARTLY_PRICED RESCUE AFTER_REPAIRABLE HAS_REPAIRABLE",
}


def send(project, *records):
    assert pipeline.ingest(project, [to_record(record) for record in records], "test").accepted == len(records)


def test_stored_bits_keep_their_meaning():
    for bit, name in enumerate(RELEASED_KINDS.split()):
        assert flags.KIND[Kind(name)] == flags.KIND_CODE[Kind(name)] == 1 << bit
    for first, names in STORED_FLAGS.items():
        for bit, name in enumerate(names.split(), first):
            assert getattr(flags, name) == 1 << bit


def test_no_two_flags_or_kinds_share_a_bit():
    named = [
        value
        for name, value in vars(flags).items()
        if type(value) is int and value.bit_count() == 1 and name not in ("WORD", "PROVIDER_ERROR")
    ]
    kinds = [1 << bit for bit in flags._KIND_BITS]
    assert len({*named, *kinds}) == len(named) + len(kinds)
    assert max(*named, *kinds) < flags.WORD**2 and not flags.ROLE & sum(kinds)
    assert len(flags.KIND_OF_CODE) == len(Kind)


@pytest.mark.django_db
def test_the_fields_of_an_attempt_are_the_tables_columns():
    assert set(sql.columns("attempt")) == {*Attempt.__struct_fields__, "project_id", "more_flags"}


def test_flags_in_the_second_column_are_stored_searched_and_updated(project):
    send(project, chat("plain"))
    attempt, fact, role = lookup.one(project.pk, "plain"), 1 << 103, 1 << 125
    attempt.id, attempt.flags = "wide", attempt.flags | fact
    writes.insert(project.pk, [attempt], {})
    assert lookup.one(project.pk, "wide") == attempt

    before, attempt.flags = attempt.flags, role
    writes.update(project.pk, [attempt], ["cost"], flags.ROLE)
    assert lookup.one(project.pk, "wide").flags == before & ~flags.ROLE | role

    def passing(**bits):
        return {name for name, _ in search.ids_and_traces(search.AttemptFilter(project.pk, [flags.test(**bits)]))}

    assert passing(all_of=fact | flags.CALLED) == passing(any_of=role | flags.FAILED) == {"wide"}
    assert passing(none_of=fact) == {"plain"}


@pytest.mark.parametrize(
    "migrate",
    [
        lambda: sql.run("ALTER TABLE attempt ADD COLUMN novel text"),
        lambda: add_columns(ATTEMPTS, novel="text").code(),
        lambda: add_columns(ATTEMPTS, queued=False, novel="text").code(),
    ],
    ids=["by hand", "queued", "not queued"],
)
def test_a_new_column_breaks_nothing_and_rewrites_nothing(api, project, migrate):
    send(project, chat("first", BROKEN, chain_id="c"))
    folding.catch_up()
    send(project, chat("second", BROKEN, chain_id="c"))
    file = sql.rows("SELECT pg_relation_filenode('attempt')")
    with transaction.atomic():
        migrate()
        send(project, chat("third", chain_id="c"))
        total = api.total()
        assert (total["attempts"], total["retries"], total["recovered_chains"]) == (3, 2, 1)
        assert sql.rows("SELECT pg_relation_filenode('attempt')") == file
        transaction.set_rollback(True)
    connection.close()
