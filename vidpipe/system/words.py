"""Numbers in messages."""


def number_of(count: int, noun: str) -> str:
    """Such as "1 frame" and "2,500 frames"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
