from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ingest", "0021_data_tools")]
    operations = [
        migrations.RunSQL("CREATE INDEX execution_error_by_series ON execution (series_id) WHERE error_id IS NOT NULL")
    ]
