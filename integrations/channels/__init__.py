"""Where alerts go: chat, pagers, email and signed webhooks."""
