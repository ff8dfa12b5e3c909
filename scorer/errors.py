"""Expected failures. Their text is shown as it is, so it names the cause and the fix."""


class ShadowscoreError(Exception):
    """An expected failure, shown without a traceback."""

    exit_code = 2


class InputError(ShadowscoreError):
    """Bad usage, settings or input."""


class ServiceError(ShadowscoreError):
    """An outside service is unusable. The work that needed it waits."""

    exit_code = 3

    def __init__(
        self, message: str, *, transient: bool = True, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.transient = transient
        """False when only a person can mend it, as with a refused key."""
        self.retry_after = retry_after
        """Seconds that the service asked us to wait."""
