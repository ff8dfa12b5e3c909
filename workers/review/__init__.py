"""Drawing the audit, filling the review queue and bringing labels back."""
