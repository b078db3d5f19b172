"""Secrets in text: spelled out beside their names, or of a well-known shape.

Each search starts at a hint that `find` located and goes on after what it read, and no pattern
backtracks over more than a few characters, so the time is linear in the text.
"""

import re
from collections.abc import Iterable, Iterator

from rp_dag_client._shared.secrets.in_commands import PROGRAM_HINTS, command_spans
from rp_dag_client._shared.secrets.names import (
    KINDS_OF_KEY,
    MASK,
    MAX_NAME_LENGTH,
    NAME_HINTS,
    NameRule,
    could_be_words,
    ends_in_secret,
    is_literal,
    is_secret_in_context,
)
from rp_dag_client._shared.secrets.quoting import QUOTE, Span, closing_quote, end_of
from rp_dag_client._shared.text import CUT

_SQL_STRING = r""" \\{0,7}(?:'(?![),}\]])((?:[^'\\\n]|''|\\(?!\\{0,6}'))*+)|"(\w[^"\\\n]*+))"""
_AUTH_PAIR = re.compile(r"""auth(?:=|': )\(['"][^'"\n]{0,256}+['"], ?(['"])((?:(?!\1).){1,512}+)""")
_WORD = r"[^\W\d_][^\W\d_A-Z]{0,19}[.!?:]?|[A-Z]{2,4}\.?|\d{1,3}|\W{1,3}"
WORD_START = r"(?:(?<![^\W_])|(?<=%[0-9A-F]{2})|(?<=\\[nt]))"  # An escape may stand before it.

# The prefixes that vendors publish for their tokens, under the pattern of what follows them.
_VENDORS = {
    r"[\w-]{10,}": (
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- xoxb- xoxp- xoxa- xoxr- xoxs- xapp-1- "
        "sk-proj- sk-svcacct- sk-ant- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ shpat_ dop_v1_ "
        "pypi-AgE"
    ),
    r"[A-Za-z\d]{30,}": "sk- hf_ npm_",  # Ordinary names start with these too.
    r"[\w-]{35}": "AIza",
    r"[\w-]{20,}\.[\w-]{20,}": "SG.",
}
_SIGNATURE = re.compile(
    r"(?<![\w-])(?:sig|[Ss]ignature)=(?![a-z_]{1,15}(?![\w%+/=~-])|SIG[A-Z]{1,6}\b)([\w%+/=~-]{8,})"
)
# Each is tried only on text that holds its hint. Its last group is the secret.
_SHAPES = {
    prefix.lower().encode(): re.compile(rf"{WORD_START}({re.escape(prefix)}{rest})")
    for rest, prefixes in _VENDORS.items()
    for prefix in prefixes.split()
} | {
    b"hooks.slack.com/": re.compile(r"hooks\.slack\.com/[a-z]{1,12}/([\w/-]{16,})"),
    b"/api/webhooks/": re.compile(r"discord(?:app)?\.com/api/webhooks/\d{1,24}/([\w-]{16,})"),
    b"bearer": re.compile(
        rf"(?i:bearer)(?: {{1,4}}|%20)(?!(?:{_WORD})(?![\w.~+/=-]))([\w.~+/=-]+)"
    ),
    b" auth ": re.compile(r"""(?i)\bhello [23] auth \S{1,128} ([^\s"']+)"""),  # Redis's greeting.
    b"@tcp(": re.compile(r"(?<![\w:/])\w{1,64}+:([^\s@]{1,128}+)@tcp\("),
    b"auth=(": _AUTH_PAIR,
    b"auth': (": _AUTH_PAIR,
    b"sig=": _SIGNATURE,
    b"signature=": _SIGNATURE,
    # Only as an API key looks: not a path, a word or a number.
    b"key=": re.compile(r"[?&]key=(?![A-Za-z]++\b|\d++\b)([A-Za-z\d]{20,}+)(?![\w%/-]|\.\w)"),
    b".eyj": re.compile(r"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]++)"),  # A signed JWT.
    b"password ": re.compile(
        rf"(?:\bPASSWORD|(?i:(?:with|login|encrypted) password)){_SQL_STRING}"
    ),
    b"identified by": re.compile(rf"(?i:identified by){_SQL_STRING}"),
    b"private key": re.compile(
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[\w\s+/=\\:,.()]++|-(?!----))*+)"
    ),
}

_NAME_HINTS = NAME_HINTS.encode().split(b"|")
_HINTS = {*_NAME_HINTS, *_SHAPES, *map(str.encode, PROGRAM_HINTS)}
_HINTS |= {b'auth"'}  # In JSON, the name of a user and password pair.


def _any_of(hints: Iterable[bytes]) -> bytes:
    """A pattern that starts at each hint's rarest character, so that most text is skipped."""
    rests: dict[bytes, list[bytes]] = {}
    for hint in sorted(hints):
        # Hexadecimal digits count as common, since logged values are full of ids and hashes.
        at = hint.index(max(hint, key=b"eacdfbtoinsrhlmgupwyvkxjqz.-_/@=".find))
        rest = b"%s(?<=%s)" % (re.escape(hint[at + 1 :]), re.escape(hint))
        rests.setdefault(re.escape(hint[at : at + 1]), []).append(rest)
    return b"|".join(b"%s(?:%s)" % (first, b"|".join(rest)) for first, rest in rests.items())


# Object keys and plain URLs are common, so "key" and "://" count only with a second hint.
_SURE_HINT = re.compile(
    _any_of(_HINTS - {b"key"})
    + rb'|/(?<=:/)/(?:(?:[^" @:]++|:(?!//))*+(?:@| <cut>)|[^" /:]{0,256}+:[^" /?]{1,2048}+\?)'
)
_KIND_OF_KEY = re.compile(KINDS_OF_KEY.encode())

_NAME_BACKWARDS = re.compile(r"[\w-]*")
# The rest of a name, and what joins it to its value.
_JOINT = re.compile(
    rf"""(?P<rest>[\w-]{{0,32}}+)
    (?: {QUOTE},?\s{{0,40}}(?:{QUOTE}[Vv]alue{QUOTE}:\ ?|value=)(?={QUOTE})  # name="x", value="y"
      | (?P<pair>{QUOTE},\ ?)(?=b?{QUOTE})                                   # ("x", "y")
      | (?P<closed>{QUOTE}\]?|\]|%5[Dd])?\ {{0,8}}
        (?P<sign>=>|=(?!=)|:(?![:/])|%3[Dd])(?P<gap>[ \t]{{0,8}})            # x=y, "x": y
      | (?P<tag>>)(?=[^<]{{1,512}}+</)                                       # <x>y</x>
    )""",
    re.VERBOSE,
)
_OPENING = re.compile(rf"(?:\[|[A-Za-z]{{1,20}}\()?[bru]?({QUOTE})")
_PAIR_START = re.compile(rf"(?:(?<!\w)\(|\[\[|[\])], ?\[)b?{QUOTE}\Z")
# An unquoted value goes on past punctuation, unless the next name follows that.
_BARE = re.compile(
    r"""(?: [^\s&"'\\,;<…)\]}]++ | \\(?![nrt"'\\])
          | (?!;[A-Z][a-z]{1,12}\ \w{1,20}=) [&"',;)\]}] (?=\w) (?![\w.%\[\]-]{1,60}+[=:])
        )*+""",
    re.VERBOSE,
)
_REFERENCE = re.compile(r"\$?\{\{[^{}]{1,200}\}\}|\$?\{[^{}]{0,200}\}|%\(\w{1,80}\)s")
_ENCODED = re.compile(r"(?:(?!%26)[\w%.+~-])*+")
_IN_BRACES = re.compile(r"\{[^{}\n]{1,200}\}")
_YAML_BLOCK = re.compile(r"[|>][+-]?\r?\n( ++)([^\r\n]++(?:\r?\n\1[^\r\n]*+)*+)")
_TO_TAG = re.compile(r"[^<]*+")
_COOKIES = re.compile(r"""[^\s"'\\;=]++=[^\s"'\\;]*+(?:; ?[^\s"'\\;=]++=[^\s"'\\;]*+)*+""")
_SIGNED_HEADER = re.compile(
    r"""(?:Digest|OAuth|AWS4\S{0,20}) (?:\w++=(?:"[^"]*+"|[^\s,"']*+),? ?)++"""
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|negotiate|apikey|bot) ")
_ONE_WORD = re.compile(_WORD)
_AFTER_WORD = re.compile(r"(?:[^\W\d]|:) ")
_SOURCE_LINE = re.compile(r'  File "[^\n]*\n    [^\n]*\Z')

# Up to the last @ before the host, since passwords are often pasted in unescaped.
_USER_INFO = re.compile(r"""://([^\s:/?#"<>\[]{0,256}+)(?::((?:(?!://)[^\s"<>]){1,2048}+))?""")
_PORT = re.compile(r"\d{1,5}(?:[/?#,;')]|$)")
_HOST_END = re.compile(r"[?,']|[/=]@|$")
_BEFORE_QUERY = re.compile(r"(?!(?i:port)\?)[^/?#{$]+(?=\?\w+=)")


def may_hold_secret(data: bytes) -> bool:
    """A quick test, of text or of whole JSON, that spares most values a closer look."""
    lower = data.lower()
    return bool(
        _SURE_HINT.search(lower) or (lower.find(b"key") >= 0 and _KIND_OF_KEY.search(lower))
    )


def secret_spans(text: str, is_secret: NameRule) -> list[Span]:
    lower = text.encode("ascii", "replace").lower()  # Unlike str.lower, it keeps the offsets.
    hints = [hint for hint in _NAME_HINTS if hint in lower]
    spans = [span for hint in hints for span in _named(text, lower, hint, is_secret)]
    if "://" in text:
        spans += filter(None, map(_password_in_url, _USER_INFO.finditer(text)))
    for hint, shape in _SHAPES.items():
        if hint in lower:
            spans += (found.span(found.lastindex or 0) for found in shape.finditer(text))
    spans = [(start, end) for start, end in spans if is_literal(text[start:end])]
    return spans + command_spans(text, is_secret)


def masked(text: str, spans: Iterable[Span]) -> str:
    """With one mask in place of each run of overlapping spans."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += text[done:start], MASK
        done = max(done, end)
    return "".join(parts) + text[done:]


def _password_in_url(found: re.Match[str]) -> Span | None:
    user, rest, start = found[1], found[2] or "", found.start(2)
    if "@" in user and (not rest or "@" not in rest):
        # With no password, a long user name is a token, as in https://TOKEN@github.com.
        length = user.index("@")
        is_token = length >= 32 and "." not in user[:length]
        return (found.start(1), found.start(1) + length) if is_token else None
    if _PORT.match(rest):
        return None
    if (first := rest.find("@")) < 0:
        if hostless := _BEFORE_QUERY.match(rest):  # As in azure://app:password?tenant=1.
            return start, start + hostless.end()
        is_cut = found.string.startswith(CUT, found.end() - 1)
        return (start, found.end() - 1) if rest and is_cut else None
    host_end = _HOST_END.search(rest, first)
    return start, start + rest.rindex("@", 0, host_end.start() if host_end else None)


def _named(text: str, lower: bytes, hint: bytes, is_secret: NameRule) -> Iterator[Span]:
    at = 0
    while (hint_at := lower.find(hint, at)) >= 0:
        at = hint_at + len(hint)
        if not (joint := _JOINT.match(text, at)):
            continue
        before = text[max(hint_at - MAX_NAME_LENGTH, 0) : hint_at]
        start = hint_at - end_of(_NAME_BACKWARDS, before[::-1], 0)
        if hint == b"key" and lower.endswith((b"api ", b"private ", b"secret "), 0, start):
            start = hint_at - end_of(_NAME_BACKWARDS, before[::-1], 1)
        name = text[start : joint.end("rest")]
        # In an ODBC string, PWD is no directory.
        is_odbc = name == "PWD" and before.endswith(";")
        is_sure = is_odbc or is_secret(name)
        if (is_sure or is_secret.is_doubtful(name)) and (span := _value(text, name, start, joint)):
            at = max(at, span[1])
            neighbours = before + text[at : at + MAX_NAME_LENGTH]
            if is_sure or is_secret_in_context(name, text[slice(*span)], neighbours):
                yield span


def _value(text: str, name: str, name_at: int, joint: re.Match[str]) -> Span | None:
    at, lead = joint.end(), text[max(name_at - 300, 0) : name_at]
    if joint["tag"]:
        return (at, end_of(_TO_TAG, text, at)) if lead.endswith(("<", ":")) else None
    if opening := _OPENING.match(text, at):
        start, quote = opening.end(), opening[1]
        end = closing_quote(text, start, quote)
        if joint["pair"] and not _is_pair(lead, text[end + len(quote) : end + len(quote) + 1]):
            return None
        # In "Enter password:" the quote ends a string; none begins.
        if not joint["closed"] and text[start : start + 1] in (")", ",", "}", "]", "\n"):
            return None
        return start, end
    # In a traceback's line of code, an unquoted value is an expression.
    return None if _SOURCE_LINE.search(lead) else _bare_value(text, name, lead, joint)


def _bare_value(text: str, name: str, lead: str, joint: re.Match[str]) -> Span | None:
    at, sign = joint.end(), joint["sign"] or ""
    if sign.startswith("%"):
        return at, end_of(_ENCODED, text, at)
    if sign == "=" and joint["gap"] and text[joint.start("sign") - 1] != " ":
        return None  # In `password= host=db` it is empty.
    if sign == ":" and (block := _YAML_BLOCK.match(text, at)):
        return block.span(2)
    if signed := _SIGNED_HEADER.match(text, at):
        return signed.span()
    if scheme := _SCHEME.match(text, at):
        at = scheme.end()
    if (reference := _REFERENCE.match(text, at)) and not is_literal(reference[0]):
        return None
    if lead.endswith(";") and (braced := _IN_BRACES.match(text, at)):
        return braced.span()
    if text.startswith(("{", "["), at):
        return None  # What is inside has names of its own.
    if "cookie" in name.lower() and (cookies := _COOKIES.match(text, at)):
        return cookies.span()
    end = end_of(_BARE, text, at)
    # In "bad token: token is expired", the second "token" is no scheme.
    has_scheme = scheme and not name.lower().endswith(scheme[0].lower().strip())
    if sign == ":" and not has_scheme:
        if not joint["gap"] and not joint["closed"] and lead.endswith((":", "/")):
            return None  # A part of a path, such as arn:aws:…:secret:name.
        # "Invalid password: too short" is a sentence, and `password: swordfish` is YAML.
        follows_word = name.replace(" ", "").isalpha() and _AFTER_WORD.match(lead[-2:])
        leads_word = text[end : end + 1] == " " and text[end + 1 : end + 2].isalnum()
        is_count = text[at:end].isdigit()
        if not ends_in_secret(name) and (is_count or could_be_words(text[at:end])):
            return None  # It may be a logger's or a host's name, as in "token-refresher: started".
        if (follows_word or leads_word or is_count) and _ONE_WORD.fullmatch(text, at, end):
            return None
    return at, end


def _is_pair(lead: str, following: str) -> bool:
    return following in (")", "]") and _PAIR_START.search(lead[-8:]) is not None
