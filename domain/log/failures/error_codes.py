"""The status and exit codes in an error: the only numbers that tell faults apart.

A pattern is made with every number masked, and its codes are then put back. So taking them out
again gives exactly the pattern that all codes share.
"""

import re
from collections.abc import Sequence
from http import HTTPStatus

MASK = "<*>"
MAX_CODES = 4

_GAP = r"""["']? ?(?:[:=\uff1a]|is |was |of )? ?[(\[]?"""
_STARTS_CLAUSE = r"(?<![^\W\d] )(?<![\w./-])"  # This rules out "order 404".
_BEFORE_ANY_CODE = (
    r"(?:exit|return|status|response|error|http)[ _-]?(?:code|status|value)|status|rc|errorlevel"
    r"|exit(?:ed|s)?(?: with)?(?: code)?|with code|non-?zero code|(?:by|with|on|received) signal"
    r"|fehlercode|rückgabewert|code (?:de sortie|de retour|d'état|d'erreur)"
    r"|c[oó]digo de (?:estado|salida|saída|error?)|код (?:ответа|возврата|выхода|ошибки)"
    r"|状态码|退出码|错误码|ステータス(?:コード)?|終了コード"
)
_BEFORE_STATUS = rf"https?(?:_|/[\d.]{{1,3}})?(?:[ _]?(?:error|response))?|{_STARTS_CLAUSE}code"
_BEFORE_FAILED_STATUS = (
    r"response|error(?: occurred)?(?!:)|fehler|erreur"
    # The lookahead only saves time: no shorter word than "apierror" can match.
    r"|(?=\w{8})\w{0,40}(?:http|api|status|response|request)\w{0,20}(?:error|exception)"
)
_ANSWERED = r"returned|(?:responded|answered|replied)(?: with)?|(?:failed|rejected) with"
_NOT_A_COUNT = r"(?=$|[.:;)]|,(?! expected)| [(-]| (?:from|for|on|when|while|after|instead|to)\b)"


def _codes(any_code: str, status: str, failed_status: str) -> re.Pattern[str]:
    """The words that show a number to be a code. The vaguer they are, the fewer numbers count."""
    return re.compile(
        r"(?<![a-z])(?=[\w<])"  # Most places in a text fail here, before any word is tried.
        rf"(?:(?:{_BEFORE_ANY_CODE}){_GAP}({any_code})"
        rf"|(?:{_BEFORE_STATUS}){_GAP}({status})"
        rf"|(?:{_BEFORE_FAILED_STATUS}){_GAP}({failed_status})"
        rf"|(?:{_ANSWERED}) (?:an? )?({failed_status}){_NOT_A_COUNT}"
        rf"|(?:got|received) (?:an? )?({failed_status})(?= from\b)"
        rf"|(?:an?|many|with|got) ({failed_status})(?= (?:error|response|status)\b)"
        rf"|{_STARTS_CLAUSE}({failed_status})(?= (?:client|server) error))"
        r"(?![a-z\d_/%]|[.,:-]\d| (?:m?s|seconds|bytes|rows|times)\b)",
        re.IGNORECASE,
    )


# Windows has exit codes such as 3221225477 and 0xC0000005.
_CODE = _codes(
    r"-?[0-9]{1,5}|(?:-107|322)[0-9]{7}|0x[0-9a-f]{1,8}", "[1-5][0-9][0-9]", "[45][0-9][0-9]"
)
_MASKED_CODE = _codes(*[re.escape(MASK)] * 3)
_QUERY_PARAMETER = re.compile(r"[?&][\w.-]++=[^\s&]*+")
_MAY_HAVE_CODE = re.compile(
    r"[1-5][0-9][0-9]|exit|status|code|value|rc|level|signal|wert|digo|код|码|ステ|コード"
)
# Any other digit in a pattern is part of a name, such as S3Error.
_KEPT_CODE = re.compile(r"(?<![\w$])(?:0x[0-9a-fA-F]++|-?[0-9]++)(?!\.?[\w$])", re.ASCII)
_APPENDED_CODES = re.compile(r" ?\(code -?[0-9][\w, -]*+\)$")
# Python 3.13 renamed the four left out, and a pattern must be the same on every replica.
_PHRASES = {str(s.value): s.phrase for s in HTTPStatus if s not in (413, 414, 416, 422)}


def codes_in(text: str) -> list[str]:
    if not _MAY_HAVE_CODE.search(text.lower()):
        return []
    return [found[found.lastindex or 0] for found in _CODE.finditer(_QUERY_PARAMETER.sub("", text))]


def with_codes(pattern: str, codes: Sequence[str]) -> str:
    """Put each code back in its place, or at the end if masking has removed that place."""
    # "Not Found" already says 404.
    codes = [code for code in codes if code not in _PHRASES or _PHRASES[code] not in pattern]
    codes = list(dict.fromkeys(codes))[:MAX_CODES]
    if not codes:
        return pattern
    places = [found.span(found.lastindex or 0) for found in _MASKED_CODE.finditer(pattern)]
    if len(places) == len(codes):
        filled = pattern
        for (start, end), code in zip(reversed(places), reversed(codes), strict=True):
            filled = filled[:start] + code + filled[end:]
        if without_codes(filled) == pattern:
            return filled
    return f"{pattern} (code {', '.join(codes)})".lstrip()


def without_codes(pattern: str) -> str:
    return _KEPT_CODE.sub(MASK, _APPENDED_CODES.sub("", pattern))
