"""Secrets in a command line: as a shell takes it, as a printed list, or with NULs between words."""

import re
from collections.abc import Callable, Iterator

from rp_dag_client._shared.secrets.names import is_literal
from rp_dag_client._shared.secrets.quoting import QUOTE, Span, closing_quote, end_of

PROGRAM_HINTS = ("curl", "mysql", "mariadb", "mongo", "-cli", "docker", "sshpass")

_GAP = rf"(?: ++|\0|{QUOTE}, ?(?={QUOTE}))"  # Between two arguments.
_TO_COMMAND_END = re.compile(r"(?:\\\n|(?! \| | && )[^\n])*+")
_BARE = re.compile(
    r"""(?:\{\{[^{}]{1,200}\}\}|[^\s\0"'`\\,;<…)\]]|\\(?![nrt"'\\])|["',;)\]](?=\w))*+"""
)
_TO_NUL = re.compile(r"[^\0]*+")
_OPENING = re.compile(QUOTE)
_QUOTE_BEFORE = re.compile(rf"{QUOTE}\Z")
_USER = re.compile(r"""[^\s:]*+:""")
# What follows an option in a sentence about it, as in "--token is required".
_PROSE = re.compile(r"(?:is|was|to|and|or|not|must|cannot|requires|option|flag|argument)(?!\S)")
_NAMED_OPTION = re.compile(
    rf"""-(?:(?<![\w-]-)-|(?<=[ \0"']-))"""  # Two dashes, or one that starts no line.
    rf"""(?!no-|ask-|with-|prompt-)(?P<name>\w[\w-]{{2,80}}+){_GAP}"""
)


def _rule(program: str, option: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return (
        re.compile(rf"(?:(?<![\w./-])|(?<=bin/))(?:{program})(?:\.exe)?(?={_GAP})"),
        re.compile(rf"""(?<=[\s\0"'])(?:{option})"""),
    )


# A short option means a password only to some programs: to ssh, -p is a port.
_AFTER_SSHPASS = "|".join(rf"(?<=sshpass\W{{{gap}}})" for gap in range(1, 7))
_CURL = _rule("curl", rf"--(?:proxy-)?user{_GAP}|-[fiksvLS]{{0,6}}[uU]{_GAP}?")
_RULES = [
    _CURL,
    _rule(r"(?:mysql|mariadb)[a-z-]{0,12}", rf"-p(?![\s\0]|{QUOTE}(?![^\s,\])])|\d+:\d)"),
    _rule(rf"mongo(?:sh|dump|restore|export|import)|docker{_GAP}\W*login", rf"-p{_GAP}?"),
    _rule("sshpass", rf"(?:{_AFTER_SSHPASS})-p{_GAP}?"),
    _rule("(?:redis|valkey)-cli", rf"(?:-a|--pass){_GAP}"),
]


def command_spans(text: str, is_secret: Callable[[str], bool]) -> list[Span]:
    if "-" not in text:
        return []
    spans = list(_named_options(text, is_secret))
    for rule in _RULES if any(map(text.__contains__, PROGRAM_HINTS)) else ():
        for start, end in _short_options(text, *rule):
            if rule is not _CURL:
                spans.append((start, end))
            elif user := _USER.match(text, start, end):
                spans.append((user.end(), end))
    return [(start, end) for start, end in spans if is_literal(text[start:end])]


def _named_options(text: str, is_secret: Callable[[str], bool]) -> Iterator[Span]:
    at = 0
    while option := _NAMED_OPTION.search(text, at):
        at = option.end()
        if is_secret(option["name"]) and not _PROSE.match(text, at):
            yield (span := _argument(text, option))
            at = span[1]


def _short_options(text: str, program: re.Pattern[str], option: re.Pattern[str]) -> Iterator[Span]:
    at = 0
    while command := program.search(text, at):
        at = command.end()
        end = end_of(_TO_COMMAND_END, text, at)
        while found := option.search(text, at, end):
            yield (span := _argument(text, found))
            at = span[1]
        at = max(at, end)


def _argument(text: str, option: re.Match[str]) -> Span:
    """The option's value. Empty if another option follows, or a command that gives the value."""
    start, before = option.end(), text[max(option.start() - 8, 0) : option.start()]
    if before.endswith("\0"):
        end = end_of(_TO_NUL, text, start)
    elif quote := _OPENING.match(text, start):
        start = quote.end()
        end = closing_quote(text, start, quote[0])
    elif " " not in option[0] and (quote := _QUOTE_BEFORE.search(before)):  # As in '-pa b'.
        end = closing_quote(text, start, quote[0])
    else:
        end = end_of(_BARE, text, start)
    is_option = option[0][-1] in " ,\0" and text.startswith("-", start)
    return start, start if is_option or text.startswith("$(", start) else end
