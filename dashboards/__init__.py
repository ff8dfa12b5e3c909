"""Web pages, /metrics and /healthz. Internal."""
