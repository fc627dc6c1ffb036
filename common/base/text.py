"""Text that came from a file or a sender."""


def printable(text: object, replacement: str | None = None) -> str:
    """Text that cannot act on a terminal. What cannot be printed is escaped, or else replaced."""
    return "".join(
        c if c.isprintable() else replacement or c.encode("unicode_escape").decode() for c in str(text)
    )
