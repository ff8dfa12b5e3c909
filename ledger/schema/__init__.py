"""The tables, in one module per concern. Any change here needs a migration."""
