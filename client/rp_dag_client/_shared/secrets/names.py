"""The names that secrets go by, and the values under such a name that are no secret."""

import re
from collections.abc import Iterable
from functools import lru_cache

MASK = "<redacted>"
MAX_NAME_LENGTH = 80  # Only this much of a name's end is read.

# Every secret's name holds one of these.
NAME_HINTS = "pass|pw|secret|token|key|authorization|cookie|-signature|credential"
KINDS_OF_KEY = "api|private|secret|access|account|signing|encryption|master|subscription|ssh"

# Matched against the end of a name, in lower case and without separators: `secret_name`,
# `max_tokens` and `secretary` end in something else.
_NAME = re.compile(
    rf"""
    (?: pass(?:word|wd|phrase|code)s? | pwd | secrets?
      | (?:db|smtp|ftp|mail|user|admin|proxy|redis|ssh|store|key)pass
      | authorization | cookies? | x(?:amz|goog)signature
      | (?:{KINDS_OF_KEY})keys?
      | (?:access|refresh|auth|api)tokens | (?P<token>token)
    )
    (?: value|string|text|plain|raw|bytes|data|hash|header|pem|hex|b64|base64|base|json
      | confirm|confirmation|again|old|new )? \d{{0,2}} $
    """,
    re.VERBOSE,
)
# Tokens that page through a list, or that a language model counts.
_ORDINARY_TOKEN = re.compile(
    r"(?:next|page|paging|pagination|continuation|cursor|sync|resume|idempotency|cancellation"
    r"|^(?:max|min|num|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask))$"
)
_USER = re.compile(r"""(?i)\b(?:user(?:_?name)?|login)\\*["']? ?[=:]""")
_SHORTEST_PASSWORD = 6
_OPAQUE = re.compile(r"(?![\w-]{0,20}://|[/.~]|.*\.\w{2,4}\Z)(?=.*\d)(?=.*[A-Za-z])\S{20,}")
_SEPARATORS = re.compile(r"[\W_]+")

_NO_SECRET = re.compile(
    r"""
    (?:(?i:bearer|basic|token)\ )?
    (?: \$\{[\w.:/\#]+(?:(?<!:)-[\w./\#]+)*\}   # ${NAME}
      | \$?\{\{[^{}]+\}\} | \{\}  # Templates
      | (?=.{0,40}(?i:_|pass|secret|token|key))
        (?:\$[A-Z][A-Z_]*+ | \{[A-Za-z_.]++\} | :[a-z_]++(?:(?<=_)\d+)?)  # $A_B, {a_b}, :a_b
      | (?:env:|vault:|op://|arn:aws:(?:secretsmanager|ssm):)\S+       # Secret stores
      | \? | %s | %\(\w+\)s(?:::\w+)? | \$\d{1,3}(?:::\w+)?  # SQL placeholders
      | <redacted> | <[A-Z][A-Za-z]*> | <not\ logged:.*> | \*+ | \.\.\.  # Already hidden
      | None | null | NULL | [Tt]rue | [Ff]alse | \s*
    )
    """,
    re.VERBOSE,
)


class NameRule:
    """Which names hold a secret, less those that a user says do not."""

    def __init__(self, unmasked: Iterable[str] = ()) -> None:
        names = [unmasked] if isinstance(unmasked, str) else unmasked
        self._unmasked = {name.casefold() for name in names}

    def __call__(self, name: str) -> bool:
        return is_secret_name(name) and name.casefold() not in self._unmasked

    def is_doubtful(self, name: str) -> bool:
        """It has other meanings too, so its value and its neighbours decide."""
        name = name.casefold()
        is_vague = name in ("pass", "pass_", "pw") or name.endswith(("credential", "credentials"))
        return is_vague and name not in self._unmasked


def is_secret_in_context(doubtful_name: str, value: str, neighbours: str) -> bool:
    """`pass` counts beside a user's name, and `credentials` for what is no word, path or URL."""
    if "credential" in doubtful_name.casefold():
        return _OPAQUE.fullmatch(value) is not None
    return len(value) >= _SHORTEST_PASSWORD and _USER.search(neighbours) is not None


def is_secret_name(name: str) -> bool:
    """In any case style: `apiKey`, `X-Api-Key`, `PGPASSWORD`."""
    return _is_secret_name(name[-MAX_NAME_LENGTH:])


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    if name in ("PWD", "OLDPWD"):  # The shell's working directory.
        return False
    letters = _SEPARATORS.sub("", name).lower()
    if not (found := _NAME.search(letters)):
        return False
    is_rate = re.search(r"(?:\b|_)per[\W_]|Per[A-Z]", name)
    return not (found["token"] and (is_rate or _ORDINARY_TOKEN.search(letters[: found.start()])))


def is_literal(text: str) -> bool:
    """False for what only stands for a secret, such as "${DB_PASSWORD}" or "***"."""
    return not _NO_SECRET.fullmatch(text)
