"""The SQL store that is the only truth: schema, migrations and queries. Internal."""
