"""Where widely used libraries put data in their messages.

Data can look like anything, so only the library's own layout shows where it ends.
"""

import re

from domain.log.failures.error_codes import MASK

# Noncharacters stand in for the dots and digits of a name, which would make it read as a value.
_DOTS_AND_DIGITS, _STAND_INS = ".0123456789", "".join(map(chr, range(0xFDD0, 0xFDDB)))
_PROTECT = str.maketrans(_DOTS_AND_DIGITS, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _DOTS_AND_DIGITS)

_COMMAND_ENDS = r" (?:returned non-zero exit status|died with|timed out after) "
_DETAIL_ENDS = r"\)\.(?:$|\n[A-Z]++:  |; \w++: |\\n)|\Z"
_KEY_ENDS = r"\) (?:already exists|is not present|is still referenced|is duplicated|conflicts)"
# Each has a quick test, and what to put in place of a match. A long message may have been cut.
_RULES = [
    (cue, re.compile(expression, re.DOTALL), replacement)
    for cue, expression, replacement in (
        # SQLAlchemy. Even the statement varies, with the number of rows.
        ("\n[SQL", r"\n\[SQL(?: parameters|: ).*?(?:\n\(Background on this [^\n)]*+\)|\Z)", ""),
        # PostgreSQL
        ("\nLINE ", r"\nLINE \d++: [^\n]*+\n *+\^", ""),
        ("\nCONTEXT:  ", r"\nCONTEXT:  [^\n]*+", ""),
        ("Failing row ", rf"(Failing row contains \().*?(?={_DETAIL_ENDS})", rf"\1{MASK}"),
        (")=(", rf"([Kk]ey \([^\n=]{{1,200}}\)=\().*?(?={_KEY_ENDS}|{_DETAIL_ENDS})", rf"\1{MASK}"),
        (
            "invalid input ",
            r'(invalid input (?:syntax|value) for [\w .]{1,80}+: )"(?:(?!invalid input ).)*?'
            r'"(?=$|\n[A-Z]++:  |; \w++: | \(SQLSTATE)',
            rf"\1{MASK}",
        ),
        # urllib3, and so requests
        ("with url: /", r"(with url: )/\S*+", rf"\1{MASK}"),
        # subprocess
        ("Command '[", r"(Command '\[[^,\]]{1,500}+, ).*?(?=\]' [a-z]|\Z)", rf"\1{MASK}"),
        ("Command '", rf"(Command )'(?!\[)(?:(?!Command ').)*?'(?={_COMMAND_ENDS})", rf"\1{MASK}"),
    )
]
_SQLITE_COLUMNS = re.compile(r"(?<=constraint failed: )\w++\.\w++(?:, \w++\.\w++)*+")

_PYDANTIC_COUNT = re.compile(r"\b(\d{1,9}) validation errors? for ")
_PYDANTIC_FAULT = re.compile(
    r"(?:\n(?P<field>\S[^\n]*+))?\n  (?P<message>\S[^\n]{0,1000}?) \[type=\w++"
    r"(?P<input>, input_value=(?s:.){0,200}?, input_type=\w++)?\]"
    r"(?P<link>\n    For further information visit [\w:/.]++)?"
)
_FIELD_NAME = re.compile(r"[^\W\d]++\d{0,2}(?:_[^\W\d]*+\d{0,2})*+")
_WHY_INVALID = re.compile(r"(Input should be a valid \w++).*")


def without_library_data(text: str) -> str:
    """Masks the data, and protects the names of columns and fields until `restore_names`."""
    for cue, expression, replacement in _RULES:
        if cue in text:
            text = expression.sub(replacement, text, count=20)
    if "constraint failed: " in text:
        text = _SQLITE_COLUMNS.sub(lambda found: _protected_columns(found[0]), text)
    if " validation error" in text and (count := _PYDANTIC_COUNT.search(text)):
        text = _distinct_faults(text, int(count[1]))
    return text


def restore_names(pattern: str) -> str:
    return pattern if pattern.isascii() else pattern.translate(_RESTORE)


def _protected_columns(columns: str) -> str:
    return "+".join(map(_protected, columns.split(", ")))  # With commas, it is a list of values.


def _protected(path: str) -> str:
    """items.3.sku is items.*.sku."""
    parts = (part if _FIELD_NAME.fullmatch(part) else "*" for part in path.split("."))
    return ".".join(parts).translate(_PROTECT)


def _distinct_faults(text: str, count: int) -> str:
    """pydantic's list of faults, without their inputs, and once for all the items of a list."""
    faults = list(_PYDANTIC_FAULT.finditer(text))
    if not faults:
        return text
    was_cut = len(faults) < count
    lines = dict.fromkeys(map(_fault_line, faults[:-1] if was_cut and faults[1:] else faults))
    return " ".join([text[: faults[0].start()], *lines]) + (
        "" if was_cut else text[faults[-1].end() :]
    )


def _fault_line(fault: re.Match[str]) -> str:
    field = _protected(fault["field"]) if fault["field"] else ""
    message = _WHY_INVALID.sub(r"\1", fault["message"])
    given = f", input_value={MASK}, input_type={MASK}" if fault["input"] else ""
    link = f" For further information visit {MASK}" if fault["link"] else ""
    return f"{field} {message} [type={MASK}{given}]{link}"
