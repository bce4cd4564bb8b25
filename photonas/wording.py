"""How messages, the report and the summary write counts and names."""


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def printable(name: object) -> str:
    """On one line, and without what a terminal or XML would not take as text."""
    return "".join(each if each.isprintable() else " " for each in str(name))
