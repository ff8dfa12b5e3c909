"""Human review: what labels mean, and how the audit is drawn."""
