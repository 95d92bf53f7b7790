import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Project",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, unique=True)),
                ("slug", models.SlugField(allow_unicode=True, max_length=60, unique=True)),
                ("time_zone", models.CharField(default="UTC", max_length=60)),
                ("is_demo", models.BooleanField(default=False)),
                (
                    "sensitive_tools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("confidence_floor", models.FloatField(default=0.7)),
                (
                    "mask_patterns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("prices", models.JSONField(blank=True, default=dict)),
                ("reprice_due", models.BooleanField(default=False)),
                ("body_days", models.PositiveIntegerField(default=30)),
                ("attempt_days", models.PositiveIntegerField(blank=True, null=True)),
                ("horizon", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("changed_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "db_table": "project",
                "ordering": ["is_demo", "name"],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=10), size=None),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("hint", models.CharField(max_length=12)),
                ("requests_per_second", models.PositiveIntegerField(default=5000)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="ingest.project"
                    ),
                ),
            ],
            options={
                "db_table": "api_key",
                "ordering": ["created_at"],
            },
        ),
        migrations.CreateModel(
            name="Loss",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.TextField()),
                ("reason", models.TextField()),
                ("day", models.DateField()),
                ("count", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "loss",
                "constraints": [
                    models.UniqueConstraint(fields=("project", "source", "reason", "day"), name="loss_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Group",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("first_seen", models.DateTimeField(null=True)),
                ("last_seen", models.DateTimeField(null=True)),
                ("kind", models.TextField()),
                ("tool", models.TextField()),
                ("path", models.TextField()),
                ("cause", models.TextField()),
                ("resolved_at", models.DateTimeField(null=True)),
                ("muted", models.BooleanField(db_default=False)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "finding_group",
                "abstract": False,
                "indexes": [models.Index(fields=["project", "created_at"], name="group_by_project")],
            },
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("first_seen", models.DateTimeField(null=True)),
                ("last_seen", models.DateTimeField(null=True)),
                ("provider", models.TextField()),
                ("model", models.TextField()),
                ("version", models.TextField()),
                ("environment", models.TextField()),
                ("release", models.TextField()),
                ("region", models.TextField()),
                ("undated", models.BooleanField(db_default=False)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "series",
                "abstract": False,
                "indexes": [models.Index(fields=["project", "created_at"], name="series_by_project")],
            },
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("name", models.TextField()),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "tool",
                "abstract": False,
                "indexes": [models.Index(fields=["project", "created_at"], name="tool_by_project")],
            },
        ),
        migrations.CreateModel(
            name="Toolset",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("first_seen", models.DateTimeField(null=True)),
                ("last_seen", models.DateTimeField(null=True)),
                ("tool_ids", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("tokens", django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None)),
                ("digests", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("data", models.BinaryField()),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "toolset",
                "abstract": False,
                "indexes": [models.Index(fields=["project", "created_at"], name="toolset_by_project")],
            },
        ),
    ]
