from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ingest", "0019_runs")]
    operations = [migrations.RunSQL("ALTER TABLE run ADD COLUMN settled jsonb")]
