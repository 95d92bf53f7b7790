from django.db import migrations

# A trigger stands in for ON DELETE CASCADE: a foreign key from a table with no model would break Django's `flush`.
STAGING = """
CREATE TABLE otlp_part (
    project_id int8 NOT NULL,
    arrived_at timestamptz NOT NULL DEFAULT now(),
    span text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (span, name, project_id)
);

CREATE TABLE otlp_sighting (
    project_id int8 NOT NULL,
    id text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    start float8 NOT NULL,
    "end" float8 NOT NULL,
    trace_id text NOT NULL,
    spans text[] NOT NULL,
    parents text[] NOT NULL,
    scopes text[] NOT NULL,
    arrived_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, project_id)
);
CREATE INDEX otlp_sighting_by_start ON otlp_sighting (kind, project_id, start);
"""


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_attempts")]
    operations = [migrations.RunSQL([STAGING])]
