"""What a column's name suggests about its use."""

import re

from photonas.data.tables import UNNAMED

INDEX = re.compile(rf"{UNNAMED.pattern}|#|(?i:idx|index|row|no\.|nr\.?|(row|level)_(0|nr|num))")
_NUMBER = "id|no|nr|nbr|num|number|code|key|name|#"
_INDIVIDUAL = "patient|participant|speaker|donor|volunteer|respondent|proband|subj|pid"
_MAYBE_INDIVIDUAL = (
    "subject|person|individual|user|customer|client|student|animal|mouse|rat|household|writer"
)
"""These also name categories: a subject may be physics, and a customer new or returning."""
_RECORD = "sample|record|serial|case|specimen|observation|obs|entry|item|order|invoice|ticket"


def _says(name: str, pattern: str) -> bool:
    """Whether its words match, whether it is written as patientID, patient_id or Patient Id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.fullmatch(pattern, " ".join(re.findall(r"[^\W_]+|#", spaced))))


def is_identifier(name: str) -> bool:
    """As id, ring_id or patient_no."""
    individuals = f"({_INDIVIDUAL}|{_MAYBE_INDIVIDUAL}) ?({_NUMBER})"
    return _says(name, rf".* id|id .*|([ug]?u|row)?id|{individuals}")


def is_bare_identifier(name: str) -> bool:
    return _says(name, "id")


def is_record(name: str) -> bool:
    """Distinct whole numbers under such a name are serial numbers."""
    return _says(name, rf"({_RECORD}|{_INDIVIDUAL}|{_MAYBE_INDIVIDUAL}) ?({_NUMBER})?")


def is_counter(name: str) -> bool:
    """Under such a name, numbers that count the rows are not a swept variable."""
    things = "row|line|run|shot|trial|event|scan|frame|measurement|experiment|point"
    numbers = f"{_NUMBER}|index|idx"
    counts = rf"({things}|{_RECORD}) ?({numbers})?|{numbers}|i|counter|.* (no|nr|#)"
    return bool(INDEX.fullmatch(name)) or _says(name, counts)


def is_individual(name: str) -> bool:
    return _says(name, rf"(.* )?({_INDIVIDUAL}|{_MAYBE_INDIVIDUAL}) ?({_NUMBER})|{_INDIVIDUAL}")


def may_be_individual(name: str) -> bool:
    return _says(name, _MAYBE_INDIVIDUAL)


def is_birth(name: str) -> bool:
    return _says(name, r".*(birth|\bborn\b|\bd ?o ?b\b|\bbday\b|naissance|geburt|nacimiento).*")


def is_date(name: str) -> bool:
    return _says(name, r"(.* )?(time ?stamp|date ?time|unix ?time|date)")


def is_timestamp(name: str) -> bool:
    """It says when, and cannot be a duration."""
    return is_date(name) or _says(name, r"(date|time ?stamp) (utc|local|\w?s)|[mbh]?jd( \w+)?|utc")


def is_period(name: str) -> bool:
    """It may count time, or be a duration or a part of the calendar."""
    return _says(name, r"(day|week|month|year)( (index|no))?")


def is_time(name: str) -> bool:
    """It may be the clock, or a duration that was set. T and Ts are temperatures."""
    unit = "[mμunpf]?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|d|days?|utc|index|no"
    time = rf"(t|ts|time|epoch|elapsed|elapsed ?time|time ?elapsed|clock)( ({unit}))?|seconds"
    return _says(name, time) and not re.match(r"Ts?(?![^\W_])", name)


def is_step(name: str) -> bool:
    return _says(name, r"(step|period|time ?step)( (s|ms|index|no))?")


def is_called(name: str, word: str) -> bool:
    return _says(name, word)


def is_label(name: str, beside_x: bool) -> bool:
    """Beside a column x, y is a coordinate."""
    pattern = r"(class |target |true )?(labels?|target|class)|outcome|diagnosis"
    return _says(name, pattern) or (_says(name, "y") and not beside_x)


def is_class(name: str) -> bool:
    return _says(name, r"(.* )?(labels?|class|category|digit|species|type|code|id)")


def is_amount(name: str) -> bool:
    amounts = "age|count|years?|days|price|cost|amount|income|salary|score|rings|quantity|total"
    return _says(name, rf"(.* )?({amounts})|(n|num|number of|age) .*")
