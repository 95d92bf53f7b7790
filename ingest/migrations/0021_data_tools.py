from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0020_settled_steps")]

    operations = [
        migrations.AddField("project", "data_tools", ArrayField(models.TextField(), default=list, blank=True)),
    ]
