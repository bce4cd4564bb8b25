"""Numbers that are written with a unit, such as 5 kg, 9.8 m/s^2, $5 or 12k."""

import re
from collections import Counter

_QUANTITY = re.compile(
    r"(?P<before>[$€£¥]?) ?[-+−]?\d[\d., ]*?([eE][-+−]?\d+)?"
    r"(?P<after>[$€£¥%°]?| ?[^\W\d]{0,7}| ?°?[^\W\d]{0,4}(/\w{1,3})?| [$€£¥%]"
    r"| (1/|°)?[^\W\d][\w/^*·⋅()°−-]{0,15}( [^\W\d]{1,4}[\d^−-]{0,3}){0,3})"
)
_KNOWN = re.compile(
    r"[$€£¥%°kKMBG]|°[CFK]|bn|[pnμumcdkMGT]?(m|g|s|l|L|Hz|W|Wh|V|Pa|J|B|eV|mol|Ω)(/[\w^]+|\^?[-−]\d)?|"
    r"[μumk]A|(?i:h|d|y|t|mph|eur|usd|gbp|[kmgt]b|ft|in|mi|oz|(lb|kg|hr|yr|min|sec)s?|"
    r"(second|minute|hour|day|week|month|year|mile|meter|metre|gram)s?)"
)
CURRENCIES = ("$", "€", "£", "¥")
FEWEST = 6
"""With fewer different cells, such as 10mg and 20mg, a column is one of categories."""


def unit_of(cell: str) -> str | None:
    """Empty for a bare number, and None for a cell that is no number."""
    shape = _QUANTITY.fullmatch(cell)
    return (shape["before"] or shape["after"]).strip() if shape else None


def commonest(distinct: list[str]) -> str:
    """The unit of most of these cells, or "" if they are not quantities.

    Codes such as 12A and 14C have the same shape, so a mixture counts only if we know its units.
    """
    found = Counter(unit for unit in map(unit_of, distinct) if unit is not None)
    quantities = found.total()
    found.pop("", 0)
    if not found or quantities <= len(distinct) / 2 or quantities < FEWEST:
        return ""
    unit, count = found.most_common(1)[0]
    known = sum(count for each, count in found.items() if _KNOWN.fullmatch(each))
    alone = count > len(distinct) / 2 and count >= FEWEST
    return unit if alone or known > 0.9 * found.total() else ""
