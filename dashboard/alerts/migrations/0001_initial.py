import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ingest", "0003_otlp_staging"),
    ]

    operations = [
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("kind", models.CharField(max_length=20)),
                ("sealed", models.TextField()),
                ("host", models.TextField()),
                ("critical_only", models.BooleanField(default=False)),
                ("busy_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("failing_since", models.DateTimeField(null=True)),
                ("last_error", models.TextField(default="")),
                ("gone", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="channels", to="ingest.project"
                    ),
                ),
            ],
            options={
                "db_table": "channel",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rule_name", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("threshold", "Threshold or budget"),
                            ("regression", "Regression"),
                            ("new_group", "New or returning failure"),
                            ("no_traffic", "Traffic stopped"),
                        ],
                        max_length=20,
                    ),
                ),
                ("key", models.TextField()),
                ("labels", models.JSONField(default=dict)),
                ("filters", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("firing", "Firing"),
                            ("acknowledged", "Acknowledged"),
                            ("resolved", "Resolved"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "severity",
                    models.CharField(choices=[("warning", "Warning"), ("critical", "Critical")], max_length=10),
                ),
                ("headline", models.TextField()),
                ("reading", models.JSONField(default=dict)),
                ("diagnosis", models.JSONField(default=dict)),
                ("final_value", models.FloatField(null=True)),
                ("started_at", models.DateTimeField()),
                ("noticed_at", models.DateTimeField()),
                ("fired_at", models.DateTimeField(null=True)),
                ("reminded_at", models.DateTimeField(null=True)),
                ("resolved_at", models.DateTimeField(null=True)),
                ("resolved_by_hand", models.BooleanField(default=False)),
                ("told", models.JSONField(default=dict)),
                ("token", models.UUIDField(default=uuid.uuid4)),
                (
                    "leader",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="followers",
                        to="alerts.incident",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incidents",
                        to="ingest.project",
                    ),
                ),
            ],
            options={
                "db_table": "incident",
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("text", models.TextField()),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="alerts.incident"
                    ),
                ),
            ],
            options={
                "db_table": "incident_event",
                "ordering": ["at", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("threshold", "Threshold or budget"),
                            ("regression", "Regression"),
                            ("new_group", "New or returning failure"),
                            ("no_traffic", "Traffic stopped"),
                        ],
                        default="threshold",
                        max_length=20,
                    ),
                ),
                ("metric", models.CharField(blank=True, max_length=60)),
                ("above", models.FloatField(blank=True, null=True)),
                ("below", models.FloatField(blank=True, null=True)),
                ("clear_at", models.FloatField(blank=True, null=True)),
                (
                    "baseline",
                    models.CharField(
                        choices=[
                            ("both", "Its own past and its predecessor"),
                            ("past", "Its own past"),
                            ("predecessor", "The version or release before it"),
                        ],
                        default="both",
                        max_length=20,
                    ),
                ),
                (
                    "per",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("filters", models.JSONField(blank=True, default=dict)),
                (
                    "window_minutes",
                    models.PositiveIntegerField(
                        default=15,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                ("min_attempts", models.PositiveIntegerField(default=20)),
                (
                    "hold_minutes",
                    models.PositiveIntegerField(
                        default=0, validators=[django.core.validators.MaxValueValidator(10080)]
                    ),
                ),
                (
                    "remind_minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                (
                    "severity",
                    models.CharField(
                        choices=[("warning", "Warning"), ("critical", "Critical")], default="warning", max_length=10
                    ),
                ),
                ("every_channel", models.BooleanField(default=True)),
                ("enabled", models.BooleanField(default=True)),
                ("channels", models.ManyToManyField(blank=True, db_table="rule_channel", to="alerts.channel")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rules", to="ingest.project"
                    ),
                ),
            ],
            options={
                "db_table": "rule",
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="incident",
            name="rule",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="incidents", to="alerts.rule"
            ),
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("labels", models.JSONField(blank=True, default=dict)),
                ("until", models.DateTimeField()),
                ("reason", models.CharField(blank=True, max_length=200)),
                ("author", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="silences", to="ingest.project"
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="alerts.rule"
                    ),
                ),
            ],
            options={
                "db_table": "silence",
                "ordering": ["until"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.UUIDField(default=uuid.uuid4)),
                ("message", models.JSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("delivered", "Delivered"), ("failed", "Failed")],
                        default="waiting",
                        max_length=20,
                    ),
                ),
                ("queued_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("tries", models.PositiveIntegerField(default=0)),
                ("tried_at", models.DateTimeField(null=True)),
                ("answer", models.TextField(default="")),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="alerts.channel"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="alerts.incident",
                    ),
                ),
            ],
            options={
                "db_table": "delivery",
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "waiting")), fields=["channel", "due_at"], name="delivery_waiting"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["project", "state"], name="incident_by_state"),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "resolved"), _negated=True), fields=("rule", "key"), name="incident_once"
            ),
        ),
    ]
