"""The names that secrets go by, and the values that are no secret or could be ordinary words."""

import re
from collections.abc import Iterable
from functools import lru_cache

MASK = "<redacted>"
MAX_NAME_LENGTH = 80  # Only this much of a name's end is read.

# Every secret's name holds one of these.
NAME_HINTS = "pass|pw|secret|token|key|authorization|cookie|-signature|credential|sessi|webhook"
KINDS_OF_KEY = (
    "api|private|secret|access|account|signing|encryption|master|subscription|ssh|fernet|hmac"
)

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")
# This is matched against words that are joined in lower case, up to the end of one of them.
_SECRET = re.compile(
    r"(?:pass(?:word|wd|phrase|code)s?|pwd|secrets?|authorization|cookies?|x(?:amz|goog)signature"
    r"|(?:db|smtp|ftp|mail|user|admin|proxy|redis|ssh|store|key)pass"
    rf"|(?:{KINDS_OF_KEY})keys?|(?:access|refresh|auth|api)tokens|(token)"
    r"|webhookur[li]|(?:slack|discord|teams|chat)webhook)"
    r"(?:value|string|text|plain|raw|bytes|data|hash|header|pem|hex|b64|base64|base|json"
    r"|confirm|confirmation|again|old|new)?\d{0,2}$"
)
# As one word these are cookies. A `session_id` is an id that people search for.
_SESSION_COOKIES = ("sessionid", "sessid")
# After a secret's word, one of these makes the name one of a fact about the secret.
_ABOUT = re.compile(
    r"(?:id|name|ref|reference|arn|alias|label|prefix|type|kind|version|format|algorithm|alg"
    r"|file|filename|path|dir|env|from|stdin|source|url|uri|endpoint|host|domain|region|location"
    r"|count|total|length|len|size|limit|max|min|budget|usage|used|cost|price|rate|amount|balance"
    r"|at|date|time|timestamp|ttl|age|day|second|ms|expire|expiry|expiration|lifetime|timeout"
    r"|status|state|result|reason|message|error|exception|warning|failure|attempt|check|not"
    r"|valid|invalid|expired|missing|required|enabled|denied|failed|changed|updated|created|sent"
    r"|policy|rule|setting|config|option|mode|method|scope|strength|hint|field|prompt|description"
    r"|reset|change|rotation|request|response|event|consent|banner|owner|issuer|provider|info"
    r"|service|server|manager|store|bucket|cache|address|symbol|decimal|pair|index|logprob)s?"
)
# Tokens that page through a list, or that a language model counts.
_ORDINARY_TOKEN = re.compile(
    r"(?:next|page|paging|pagination|continuation|cursor|sync|resume|idempotency|cancellation"
    r"|^(?:max|min|num|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask))$"
)
_RATE = re.compile(r"(?:\b|_)per[\W_]|Per[A-Z]")
_USER = re.compile(r"""(?i)\b(?:user(?:_?name)?|login)\\*["']? ?[=:]""")
_SHORTEST_PASSWORD = 6
_OPAQUE = re.compile(r"(?![\w-]{0,20}://|[/.~]|.*\.\w{2,4}\Z)(?=.*\d)(?=.*[A-Za-z])\S{20,}")
_PLAIN_WORD = r"(?:[^\W\d_][^\W\d_A-Z]{0,14}|[A-Z]{2,15})(?:'[a-z]{1,2})?"
_PLAIN_WORDS = re.compile(rf"(?!\D*\d){_PLAIN_WORD}(?:(?:[,.:]? {_PLAIN_WORD})+[.!?]?)?")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)

_NO_SECRET = re.compile(
    r"""
    (?:(?i:bearer|basic|token)\ )?
    (?: \$\{[\w.:/\#]+(?:(?<!:)-[\w./\#]+)*\}   # ${NAME}
      | \$?\{\{[^{}]+\}\} | \{\}  # Templates
      | (?=[$:{]) (?=.{0,40}(?i:_|pass|secret|token|key))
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
        if _words_after_secret(name[-MAX_NAME_LENGTH:]) is None:
            return False
        return not self._unmasked or name.casefold() not in self._unmasked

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
    """In any case style: `apiKey`, `X-Api-Key`, `PGPASSWORD`, `API_KEY_PROD`."""
    return _words_after_secret(name[-MAX_NAME_LENGTH:]) is not None


def ends_in_secret(name: str) -> bool:
    """The stricter test, for what may be a title: `fetch_api_key`, but not `token_refresher`."""
    return _words_after_secret(name[-MAX_NAME_LENGTH:]) == 0


@lru_cache(maxsize=4096)
def _words_after_secret(name: str) -> int | None:
    """How many words follow the one that makes it a secret's name. None if it is no such name."""
    if name in ("PWD", "OLDPWD"):  # The shell's working directory.
        return None
    words = [word.lower() for word in _WORDS.findall(name)]
    for after, word in enumerate(reversed(words)):
        letters = "".join(words[: len(words) - after])
        if found := _SECRET.search(letters):
            is_ordinary = _RATE.search(name) or _ORDINARY_TOKEN.search(letters[: found.start()])
            if not (found[1] and is_ordinary):
                return after
        if word.endswith(_SESSION_COOKIES):
            return after
        if _ABOUT.fullmatch(word):
            break
    return None


def could_be_words(text: str) -> bool:
    """Whether it could be an ordinary word or phrase, which is masked only where it stands."""
    return bool(_PLAIN_WORDS.fullmatch(text)) and not _UNPRONOUNCEABLE.search(text)


def is_literal(text: str) -> bool:
    """False for what only stands for a secret, such as "${DB_PASSWORD}" or "***"."""
    return not _NO_SECRET.fullmatch(text)
