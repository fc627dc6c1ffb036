"""Finding a scene by its name as people type it."""

import unicodedata


def fold(name: str) -> str:
    """Without case, accents, spaces and punctuation, none of which a file's name keeps as it was sent."""
    return "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if c.isalnum())


def matches(wanted: str, *names: str) -> bool:
    if not (folded := fold(wanted)):
        return any(wanted.strip() in name for name in names)
    return any(folded in fold(name) for name in names)
