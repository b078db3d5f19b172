"""An error's pattern: its text with what varies from one occurrence to the next masked.

The rules are in docs/errors.md. Changing one changes the ids of the groups it touches.
Each expression has bounded or possessive repeats, so that no text makes it backtrack far.
"""

import re

from domain.log.failures.error_codes import MASK, codes_in, with_codes
from domain.log.failures.error_text import MAX_ERROR_LENGTH
from domain.log.failures.library_errors import restore_names, without_library_data

MAX_PATTERN_LENGTH = 500  # A pattern is cut to this before its codes are put back.
HEAD_LENGTH, TAIL_LENGTH = 3000, 1000  # Only these two ends of a longer text are read.

_M = "\x00"  # Stands for MASK until the end: one character that no cleaned text holds.
_REDACTED = "<redacted>"  # What the client logs in place of a secret.
_TRACEBACK = "Traceback (most recent call last):"
_INDENTED_LINES = re.compile(r"(?:\n[ \t][^\n]*+)++")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")

# Scripts without spaces end a word too, or one digit would mask a whole sentence.
_LETTER = (
    r"""[^\s,;()\[\]{}"'`=|\u2018\u2019“”«»"""
    r"\u0e00-\u0e7f\u3000-\u9fff\uff00-\uff0f\uff1a-\uff1f]"
)
_ERROR_TYPE = (
    r"(?:[\w$]{1,40}\.){0,9}[A-Z][\w$]{0,80}"
    r"(?:Error|Exception|Warning|Fault|Failure|Timeout|Violation)"
)
_URL = re.compile(r"""(?<![\w+.-])[\w+.-]++://[^\s"`]*[^\s"'`)\]}>.,:;]""")

_QUOTED = re.compile(
    r"""(?<![\w\\])(?:b?'(?:[^'\\]|\\.|(?<=\w)'(?=\w))*+'|"(?:[^"\\]|\\.)*+")"""
    r"|`[^`']*+[`']|\u2018[^\u2018\u2019]*+\u2019|“[^“”]*+”|«[^«»]*+»"
    r"|„[^„“”]*+[“”]|»[^«»]*+«|”[^“”]*+”|\u201a[^\u201a\u2018\u2019]*+[\u2018\u2019]"
    r"|\u2039[^\u2039\u203a]*+\u203a|\u203a[^\u2039\u203a]*+\u2039"
    r"|(?P<unspaced>「[^「」]*+」|『[^『』]*+』|《[^《》]*+》"
    r"""|(?<=[\u3040-\u9fff])(?:'[^']*+'|"[^"]*+"))"""
)
_QUOTED_CODE = re.compile(r"""(["'])((?:HTTP )?[0-9]{1,3}) ?\1""")
_FILE_NAME = re.compile(r"[^:]*\w\.[a-z]{3,4}")
_NAME = re.compile(r"[^\W\d][\w.$-]{0,80}(?:\(.{0,80}\))?")
_BEFORE_NAME = re.compile(
    r"(?:keyerror|attribute|reading|setting|property|column|relation|table|constraint|index"
    r"|module|package|field|argument|parameter|option|variable|function|method|class|type|invoke"
    r"|because|header|code|status|kind|module named|import name|(?:missing|required|unknown) key)$"
)
_TYPE_NAME = re.compile(r"str|int|float|bool|bytes|list|dict|tuple|NoneType|object|array")
_AFTER_NAME = re.compile(r" object\b| is (?:not (?:defined|a f|iterable)|undefined|(?:a )?requir)")
_BEFORE_MESSAGE = ("error", "exception", "err", "message", "msg", "reason", "detail", "description")
_BEFORE_UNSPACED_MESSAGE = ("エラー", "错误", "錯誤", "异常", *_BEFORE_MESSAGE)
_BEFORE_SECRET = ("password", "passwd", "passphrase", "secret", "token", "authorization", "cookie")
_HTTP_LINE = re.compile(r"[1-5]\d\d [A-Z][A-Za-z -]++$|(?:GET|HEAD|POST|PUT|PATCH|DELETE) ")
_SENTENCE = re.compile(r"\S++(?: \S++)+? [a-z]{2}|\S++ [a-z]{2,}+ \S")  # Three words or more.

# Quotes that are still there hold a message.
_ASSIGNED = re.compile(
    r"""=(?<=[\w)\]]=)(?![=>]|"[^"]*+"|'[^']*+')"""
    rf"(?!{_ERROR_TYPE}\b|(?:(?<=code=)|(?<=errno=))E[A-Z_]{{3}})"
    r"(?:\([^()]*+\)|\[[^\[\]]*+\]|\{[^{}]*+\}|(?:[^\s,;()\[\]{}]|,(?=[\w-]++(?!=)))*+)"
)
_ENDS_CLAUSE = r"(?=$|[,;.:)]| [(\[]| (?:from|by|in|on|at|has|not found|does not|already)\b)"
_NOT_A_STATE = r"(?!(?i:not|unknown|invalid|found|down|timeout|\w{4,20}(?:ed|ing|able))\b)"
_NOT_A_NAME = (
    rf"{_NOT_A_STATE}(?!(?i:is|was|has|name|id|email|address|account|profile|record|input|data"
    r"|request|error|key|limit|\w{4,20}tion)\b)"
)
_PROPER_NAME = r"[A-Z][^\W\dA-Z]++(?: [A-Z][^\W\dA-Z]++){0,2}"
_ITEM = r"(?!E[A-Z_]{3}|[A-Z]++_[A-Z])[\w\x00.-]++"  # Any word but a code such as ETIMEDOUT.
# Values that only the words before them give away, each after a cheap test for those words.
_CUED_VALUES = [
    (re.compile(cue), re.compile(rf"\b((?i:{cue}){gap}){value}"))
    for cue, gap, value in (
        (
            rf"(?:{'|'.join(_BEFORE_SECRET)}|api.?key): ",
            "",
            rf"(?:(?:Basic|Bearer) \S++|{_NOT_A_NAME}[^\s,;]++(?=$|[,;]))",
        ),
        (
            "bearer |enotfound |eai_again |unknownhostexception: |tcp: lookup ",
            "",
            r"(?!token\b)[^\s,;:]++",
        ),
        (
            "(?:user(?:name)?|host(?:name)?|tenant|password for|login for):? ",
            "",
            rf"{_NOT_A_NAME}[\w.-]{{0,60}}\w{_ENDS_CLAUSE}",
        ),
        ("(?:user|customer):? ", "", rf"{_NOT_A_NAME}{_PROPER_NAME}{_ENDS_CLAUSE}"),
        (
            "invalid|unknown|missing|unexpected|unsupported|unrecogni[sz]ed|duplicate",
            r"(?: (?!error|exception|request|response|state)[\w()-]{1,20}){1,3}: ",
            rf"{_NOT_A_STATE}(?:{_PROPER_NAME}|{_ITEM}(?:(?:, ?| and ){_ITEM})*+)$",
        ),
    )
]

# Skips the commonest word, all small letters and not hexadecimal, without a call.
_WORD = re.compile(rf"(?<!{_LETTER})(?![a-f]*+[g-z][a-z]*+(?!{_LETTER})){_LETTER}++")
_HAS_VALUE = re.compile(r"[\d/\\@\x00]")
_TYPE_WORD = re.compile(
    rf"{_ERROR_TYPE}|(?:[a-z]{{2,20}}\d?\.){{1,9}}(?:[A-Z][a-z]{{1,20}}){{2,9}}"
)
# A name joined to its value: retries.....3 or retryCount:3, but not redis:6379.
_JOINED_NAME = re.compile(r"[A-Za-z-]++\.\.|[A-Za-z][a-z]++(?:[A-Z][a-z]++)++:")
_DOTTED = re.compile(r"[\w-]++(?:\.[\w-]++)++")
_HOST_OR_FILE = re.compile(r"\.(?:[a-z]{2,4}|local|internal|COM|NET|ORG|LOCAL|PDF|CSV|JPG)$")
_HEX = re.compile(r"(?:[a-f]{6,}+|[A-F]{6,}+|f{4}|[a-fA-F]{2,}+(?:[:-][a-fA-F]{2,}+){2,}+)")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_DAYS_AND_MONTHS = (  # May is also a verb, so it counts only beside a value.
    "Mon(day)?|Tue(s|sday)?|Wed(nesday)?|Thu(rs|rsday)?|Fri(day)?|Sat(urday)?|Sun(day)?"
    "|Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|June?|July?|Aug(ust)?|Sep(t|tember)?|Oct(ober)?"
    "|Nov(ember)?|Dec(ember)?"
)
_CALENDAR = re.compile(f"{_DAYS_AND_MONTHS}|{_DAYS_AND_MONTHS.upper()}")

_UNIT = re.compile(
    r"\x00 (?:(?:[KMGTkmgt]i?)?[Bb]|[nuµm]?s|[mhd]|(?:milli|micro|nano)?sec(?:ond)?s?|bytes?"
    r"|min(?:ute)?s?|hours?|days?|weeks?|months?|years?|[AaPp][Mm]|UTC|GMT|[A-Z]{1,2}[SDE]T"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|May)(?![\w=-])"
)
_COUNTED = re.compile(
    r"(?<=\x00 )((?:more |validation )?(?:row|item|record|file|error|failure|attempt|time|line"
    r"|argument|character|field|task|result|element|value|request|connection))s?\b(?!\(s\))"
)
# Values with only separators between them.
_RUN = re.compile(r"\x00(?:(?:[ ,;:|>-]|\.\.|and |or |[a-f]{2} (?=\x00)){0,6}\x00)++")
_ASIDE = re.compile(r"\x00(?: ?(?:\(\x00?\)|\[\x00?\]|\{\x00?\}))++")  # 12 bytes (1 KB)
_LIST = re.compile(
    rf"(?<!\w)\[ ?(?:{_ITEM}(?:, ?{_ITEM})*+)? ?\]|\{{{_ITEM}(?:, ?{_ITEM})*+\}}"
    rf"|\({_ITEM}(?:, ?{_ITEM})++\)|\({_ITEM}(?: {_ITEM})?(?:, {_ITEM}(?: {_ITEM})?){{2,}}+\)"
)
_BARE_LIST = re.compile(
    rf" (?:(?<=: ){_ITEM}(?:, ?{_ITEM})++|{_ITEM}(?:, ?{_ITEM}){{2,40}}+)"
    rf"(?:,? and {_ITEM})?(?=$|[;)]| \()"
)
_SAME_OBJECTS = re.compile(r"(\{[^{}]*+\})(?:, ?(?:\1|\x00))++")
_CLAUSE_END = re.compile(r"(?=[;,] )")


def pattern_of(text: str, code: str = "") -> str:
    """The text with its values masked, so that errors which differ only in values match.

    `code` is a status or exit code that came with the text.
    """
    text = _clean(text)
    if "://" in text:
        text = _URL.sub(_M, text)
    masked = _mask_quotes(text)
    # Codes count only outside quoted values, unless the code is all that is quoted.
    unquoted = _QUOTED_CODE.sub(r"\2", text)
    codes = codes_in(masked if unquoted == text else _mask_quotes(unquoted))
    return with_codes(_mask_unquoted(masked), [*codes, code] if code else codes)


def _mask_quotes(text: str) -> str:
    if not text.isascii() or "'" in text or '"' in text or "`" in text:
        return _QUOTED.sub(_mask_quoted, text)
    return text


def _mask_unquoted(text: str) -> str:
    if "=" in text:
        text = _ASSIGNED.sub("=" + _M, text)
    lower = text.lower()
    for cue, value in _CUED_VALUES:
        if cue.search(lower):
            text = value.sub(lambda found: found[1] + _M, text)
    text = restore_names(_collapse(_WORD.sub(_mask_word, text))).replace(_M, MASK)
    return text if len(text) <= MAX_PATTERN_LENGTH else text[: MAX_PATTERN_LENGTH - 1] + "…"


def _clean(text: str) -> str:
    """One printable line of bounded length, without Python's stack frames."""
    if len(text) > 2 * MAX_ERROR_LENGTH:
        text = text[:MAX_ERROR_LENGTH] + text[-MAX_ERROR_LENGTH:]
    if _TRACEBACK in text:
        last = text.rpartition(_TRACEBACK)[2]
        text = text.partition(_TRACEBACK)[0] + _INDENTED_LINES.sub("", last)
    text = without_library_data(text)
    parts = [text]
    if len(text) > HEAD_LENGTH + TAIL_LENGTH:
        # Cut between items, so that a long list and what follows it read as a short one does.
        head, tail = text[:HEAD_LENGTH], text[-TAIL_LENGTH:]
        gap = "," if "," in head[-100:] and "," in tail[:100] else " "
        parts = [head[: head.rfind(gap) + 1] or head, gap + tail.partition(gap)[2]]
    text = _M.join(map(_printable, parts))
    return " ".join(text.split()).replace(MASK, _M).replace(_REDACTED, _M)


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("\ufffd", _COLOUR.sub("", text))


def _mask_quoted(found: re.Match[str]) -> str:
    """Quotes hold a value, unless they hold a name in the program or another message."""
    quoted, text = found[0], found.string
    inner = quoted.removeprefix("b")[1:-1]
    before = text[max(0, found.start() - 24) : found.start()].rstrip()
    after = text[found.end() : found.end() + 20]
    cue = before.rstrip(":(\"'").lower()
    if found["unspaced"] and not cue.rstrip("\uff1a").endswith(_BEFORE_UNSPACED_MESSAGE):
        return quoted[0] + _M + quoted[-1]
    if cue.rstrip("=").endswith(_BEFORE_SECRET):
        return _M
    if _NAME.fullmatch(inner) and (
        _TYPE_NAME.fullmatch(inner)
        or _BEFORE_NAME.search(cue)
        or _AFTER_NAME.match(after)
        or (after.startswith(":") and before.endswith(("{", ",")))
    ):
        return quoted
    if found["unspaced"] or _HTTP_LINE.match(inner):
        is_message = True
    elif before.endswith("="):
        is_message = " " in inner and cue[:-1].endswith(_BEFORE_MESSAGE)
    elif cue.endswith(_BEFORE_MESSAGE) and not cue.endswith("keyerror"):
        # In ValueError: 'alice' is not in list, the message goes on and the quotes hold a value.
        is_message = not after.startswith(" ") or _SENTENCE.match(inner) is not None
    elif after.startswith(" ") and _FILE_NAME.fullmatch(inner):
        is_message = False
    else:
        is_message = _SENTENCE.match(inner) is not None
    if not is_message:
        return _M
    # A kind of quote cannot open again inside itself, so this goes only a few levels deep.
    return quoted[: -len(inner) - 1] + _QUOTED.sub(_mask_quoted, inner) + quoted[-1]


def _mask_word(found: re.Match[str]) -> str:
    whole = found[0]
    word = whole.rstrip(".:!?")
    if word.isalpha():
        varies = _CALENDAR.fullmatch(word) is not None or _is_letter_id(word)
    elif _TYPE_WORD.fullmatch(word):
        varies = False
    elif _HAS_VALUE.search(word):
        if name := _JOINED_NAME.match(word):
            return name[0] + _M
        varies = True
    elif _DOTTED.fullmatch(word):
        is_code = whole == word and (
            found.string.startswith("(", found.end())
            or _AFTER_NAME.match(found.string, found.end())
        )
        varies = not is_code and (word.islower() or _HOST_OR_FILE.search(word) is not None)
    else:
        varies = _is_letter_id(word)
    return _M + whole[len(word) :] if varies else whole


def _is_letter_id(word: str) -> bool:
    """Hexadecimal or random text that happens to have no digit."""
    if _HEX.fullmatch(word):
        return True
    return len(word) >= 16 and len(_CASE_CHANGE.findall(word)) * 4.5 > len(word)


def _collapse(text: str) -> str:
    """Makes one value, a value with its unit and a list of values all read the same."""
    if _M in text:
        text = _UNIT.sub(_M, text.replace("May " + _M, _M))
        text = _RUN.sub(_M, _COUNTED.sub(r"\1(s)", text))
    if "[" in text or "{" in text or "," in text:
        text = _LIST.sub(lambda found: found[0][0] + _M + found[0][-1], text)
        text = _SAME_OBJECTS.sub(r"\1", text)
    if "," in text:
        text = _BARE_LIST.sub(" " + _M, text)
    text = _RUN.sub(_M, _ASIDE.sub(_M, text))
    if ", " not in text and "; " not in text:
        return text
    kept: list[str] = []
    for clause in _CLAUSE_END.split(text):
        if not (kept and _M in clause and kept[-1].endswith(clause[2:])):
            kept.append(clause)
    return "".join(kept)
