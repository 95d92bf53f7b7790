import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ingest", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="JobRun",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("finished_at", models.DateTimeField()),
                ("seconds", models.FloatField()),
            ],
            options={
                "db_table": "job_run",
            },
        ),
        migrations.CreateModel(
            name="Arrival",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("minute", models.DateTimeField()),
                ("attempts", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.project"),
                ),
            ],
            options={
                "db_table": "arrival",
                "constraints": [models.UniqueConstraint(fields=("project", "minute"), name="arrival_once")],
            },
        ),
    ]
