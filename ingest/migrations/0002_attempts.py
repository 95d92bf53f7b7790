from django.db import migrations

# Postgres stores a repeated key once, so an index of a rounded time or of a short hash is a fraction of the size.
ATTEMPTS = """
CREATE TABLE attempt (
    at timestamptz NOT NULL,
    series_id int8 NOT NULL,
    flags int8 NOT NULL,
    ended_at timestamptz,
    cost float8,
    input_cost float8,
    latency_ms float8,
    toolset_id int8,
    origin_key int8,
    prompt_key int8,
    feedback_key int8,
    nudge_key int8,
    echo_key int8,
    reply_key int8,
    followed_at timestamptz,
    chain_cost float8,
    project_id int4 NOT NULL,
    input_tokens int4,
    output_tokens int4,
    cached_tokens int4,
    temperature float4,
    number int4,
    position int4,
    after_kind int4,
    tools_offered int2,
    turns int2,
    detail int2,
    trace_hex uuid,
    id text COLLATE "C" NOT NULL,
    chain_id text COLLATE "C",
    call_id text COLLATE "C",
    follows text COLLATE "C",
    root text COLLATE "C",
    session_id text COLLATE "C",
    trace_text text COLLATE "C",
    fingerprint text,
    finish_reason text,
    group_ids int8[],
    called_ids int8[],
    faulty_ids int8[],
    tags jsonb
);
CREATE UNIQUE INDEX attempt_by_id ON attempt (hashtextextended(id, 1), hashtext(id), project_id);
CREATE INDEX attempt_by_time ON attempt (project_id, date_bin('0.1 s', at, timestamptz 'epoch'));
CREATE INDEX attempt_with_findings ON attempt (project_id, date_bin('0.1 s', at, timestamptz 'epoch'))
    WHERE group_ids IS NOT NULL;
CREATE INDEX attempt_to_retry ON attempt (prompt_key, ended_at, coalesce(followed_at, 'infinity'))
    WHERE ended_at IS NOT NULL AND prompt_key IS NOT NULL;
CREATE INDEX attempt_by_chain ON attempt (coalesce(chain_id, call_id), at)
    WHERE coalesce(chain_id, call_id) IS NOT NULL;
CREATE INDEX attempt_by_root ON attempt (root) WHERE root IS NOT NULL;
CREATE INDEX attempt_by_session ON attempt ((hashtext(session_id) >> 16)) WHERE session_id IS NOT NULL;
CREATE INDEX attempt_by_trace ON attempt ((hashtext(coalesce(trace_text, replace(trace_hex::text, '-', ''))) >> 16))
    WHERE trace_text IS NOT NULL OR trace_hex IS NOT NULL;
CREATE INDEX attempt_by_tag ON attempt USING gin (tags jsonb_path_ops) WITH (gin_pending_list_limit = 512)
    WHERE tags IS NOT NULL;

CREATE TABLE body (
    project_id int8 NOT NULL,
    arrived timestamptz NOT NULL DEFAULT now(),
    id text COLLATE "C" NOT NULL,
    findings bytea NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (project_id, id)
) WITH (toast_tuple_target = 8160);
ALTER TABLE body ALTER data SET STORAGE EXTERNAL;
CREATE INDEX body_by_arrival ON body (project_id, arrived);
"""

# Every insert or update of an attempt leaves signed copies here, in the same transaction, for the rollup job.
# A delete leaves none: retention forgets attempts and keeps their figures.
CHANGES = """
CREATE TABLE change (LIKE attempt, sign int2 NOT NULL, writer xid8 NOT NULL DEFAULT pg_current_xact_id())
    WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false,
        autovacuum_analyze_threshold = 2000000000);

CREATE FUNCTION note_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO change SELECT *, -1 FROM before;
    END IF;
    INSERT INTO change SELECT *, 1 FROM after;
    RETURN NULL;
END $$;
CREATE TRIGGER note_inserts AFTER INSERT ON attempt REFERENCING NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION note_changes();
CREATE TRIGGER note_updates AFTER UPDATE ON attempt REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION note_changes();
"""


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial")]
    operations = [migrations.RunSQL([ATTEMPTS, CHANGES])]
