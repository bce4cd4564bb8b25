"""Tables as LaTeX that needs no package, and in which every name stays text."""

import unicodedata

from photonas.report.sheets import Sheet

SYMBOLS = {
    **{each: "\\" + each for each in "#$%&_{}"},
    # After the \\ that ends a row, [ and * would be its arguments. The others form ligatures.
    **{each: f"{{{each}}}" for each in "[]*!?'"},
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "²": "$^2$", "³": "$^3$", "°": r"$^\circ$"},
    **{"–": "--{}", "—": "---{}", "…": r"\ldots{}", "µ": r"$\mu$", "≤": r"$\le$", "≥": r"$\ge$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}"},
    **{
        each: f"$\\{name.lower() if each.islower() else name.title()}$"
        for each in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
        for name in [unicodedata.name(each).split()[-1].replace("LAMDA", "LAMBDA")]
    },
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(each: str) -> str:
    """One that pdfLaTeX has no glyph for is written as its code point."""
    if each in SYMBOLS:
        return SYMBOLS[each]
    if each.isspace():
        return " "
    if each.isascii() and each.isprintable():
        return each
    letters = unicodedata.normalize("NFD", each)
    base, mark = letters[0], letters[1:]
    if base.isascii() and base.isalpha() and mark in ACCENTS:
        return f"\\{ACCENTS[mark]}{{{base}}}"
    return f"{{[}}U+{ord(each):04X}{{]}}"


def tables(sheets: list[Sheet], notes: list[str]) -> str:
    """A float for each sheet. The notes stand under the first."""
    return "\n".join(_table(sheet, [] if n else notes) for n, sheet in enumerate(sheets))


def _table(sheet: Sheet, notes: list[str]) -> str:
    rows = [" & ".join(map(escaped, row)) + r" \\" for row in (sheet.header, *sheet.rows)]
    lines = [
        r"\begin{table}[htbp]",
        f"\\caption{{{escaped(sheet.title)}}}\\smallskip",
        (r"\scriptsize" if len(sheet.header) > 5 else r"\small") + r"\setlength{\tabcolsep}{4pt}",
        f"\\centerline{{\\begin{{tabular}}{{{sheet.sides}}}",
        *[r"\hline", rows[0], r"\hline", *rows[1:], r"\hline"],
        r"\end{tabular}}",
        *([r"\smallskip", escaped(" ".join(notes))] if notes else []),
        r"\end{table}",
    ]
    return "".join(f"{line}\n" for line in lines)
