class DroverError(Exception):
    """A request that failed. Branch on its code, since the words may change."""

    def __init__(self, message: str, code: str, status: int | None = None, id: str | None = None) -> None:
        # With all of them in args, the error survives pickling, as between processes.
        super().__init__(message, code, status, id)
        self.message = message
        self.code = code
        self.status = status
        """The HTTP status, or None if no reply came."""
        self.id = id
        """With the code key_conflict, what the key names."""

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"

    @property
    def temporary(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code == "unreachable" or self.status == 429 or (self.status or 0) >= 500


class DroverWarning(UserWarning):
    """Something that is wrong, but was not refused."""
