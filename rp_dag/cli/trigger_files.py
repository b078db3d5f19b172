"""Trigger files. YAML becomes JSON by way of its syntax tree, so that nothing is reinterpreted."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from domain.errors import InvalidError, quoted
from domain.triggers.trigger import refuse_repeated_keys
from rp_dag.cli.yaml_tree import error_at, read_tree

MAX_FILE_BYTES = 4 * 1024 * 1024

_EXPORTED_FIELDS = ("id", "name", "topic", "script", "params", "expect", "enabled")
_TEXT_FIELDS = ("id", "name", "topic", "script", "owner")
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(
    ("false", "no", "off"), "false"
)
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_STANDARD_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map")
_LONGEST_PLAIN_KEY = 1000  # YAML wants "? " before a key of more than 1,024 characters.
_EMPTY = "it is empty; write [] for no triggers"
_QUOTING_HINT = "; a schedule or a topic that starts with * or > needs quotes"


class _Listing(msgspec.Struct):
    items: list[dict[str, msgspec.Raw]]
    owner: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)


def as_yaml(listing: bytes) -> Iterator[str]:
    """Each value is written as JSON, which is YAML too and keeps every digit."""
    file = msgspec.json.decode(listing, type=_Listing)
    triggers = file.items
    if file.owner:
        yield f"owner: {_flow(file.owner)}"
    yield "triggers:" if triggers else "triggers: []"
    for trigger in triggers:
        for field in (name for name in _EXPORTED_FIELDS if name in trigger):
            yield f"  {'-' if field == 'id' else ' '} {field}: {_flow(trigger[field])}"


def _flow(value: msgspec.Raw) -> str:
    """Of a repeated key, which older triggers may hold, the last value is kept, as runtimes do."""
    text = bytes(value)
    if text.startswith(b"["):
        return f"[{', '.join(map(_flow, msgspec.json.decode(text, type=list[msgspec.Raw])))}]"
    if not text.startswith(b"{"):
        return _NOT_FOR_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text.decode())
    members = []
    for name, member in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items():
        key = _flow(msgspec.Raw(msgspec.json.encode(name)))
        members.append(f"{'? ' * (len(key) > _LONGEST_PLAIN_KEY)}{key}: {_flow(member)}")
    return f"{{{', '.join(members)}}}"


def as_json(content: bytes, name: str = "") -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise InvalidError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    try:
        text = content.decode(json.detect_encoding(content))
        if not text.strip():
            raise InvalidError(_EMPTY)
        try:
            document = bytes(msgspec.json.decode(text, type=msgspec.Raw))
        except msgspec.DecodeError as error:
            # As YAML, a NaN or a stray word in a JSON file would pass for text.
            if name.lower().endswith(".json"):
                raise InvalidError(_with_line(str(error), text)) from None
        else:
            refuse_repeated_keys(text)
            return document
        if (root := read_tree(text)) is None:
            raise InvalidError(_EMPTY)
        return _joined(_pieces(root, None, in_params=False))
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise InvalidError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise InvalidError("it is nested too deeply") from None
    except YAMLError as error:
        raise InvalidError(_described(error)) from None


def _joined(pieces: Iterator[str]) -> bytes:
    whole = bytearray()
    for piece in pieces:
        whole += piece.encode()
        if len(whole) > MAX_FILE_BYTES:  # Aliases can multiply a small file.
            raise InvalidError(f"as JSON it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    return bytes(whole)


def _pieces(node: Node, field: str | None, in_params: bool) -> Iterator[str]:
    _check_tag(node)
    if isinstance(node, ScalarNode):
        yield _scalar(node, None if in_params else field)
    elif isinstance(node, SequenceNode):
        yield "["
        for position, item in enumerate(node.value):
            yield "," * bool(position)
            yield from _pieces(item, None, in_params)
        yield "]"
    else:
        yield "{"
        for position, (key, value) in enumerate(_members(node, {}).items()):
            yield f"{',' * bool(position)}{_string(key)}:"
            yield from _pieces(value, key, in_params or key == "params")
        yield "}"


def _members(node: Node, merged_already: dict[int, dict[str, Node]]) -> dict[str, Node]:
    if not isinstance(node, MappingNode):
        raise error_at(node, "<< merges only mappings")
    if id(node) not in merged_already:
        own, inherited = dict[str, Node](), dict[str, Node]()
        for key, value in node.value:
            _check_tag(key)
            if not isinstance(key, ScalarNode):
                raise error_at(key, "a key is not text")
            if _kind(key) == "merge":
                merged = _merged(value, merged_already)
                if shared := merged.keys() & inherited.keys():
                    fault = f"two << keys give {quoted(min(shared))}, which is ambiguous"
                    raise error_at(key, f"{fault}; write <<: [*a, *b], where the first wins")
                inherited |= merged
            elif key.value in own:
                raise error_at(key, f"{quoted(key.value)} is repeated")
            else:
                if value.value == "":  # The parser places an empty value at the next token.
                    value.start_mark = key.start_mark
                own[key.value] = value
        merged_already[id(node)] = inherited | own
    return merged_already[id(node)]


def _merged(value: Node, merged_already: dict[int, dict[str, Node]]) -> dict[str, Node]:
    _check_tag(value)
    merged: dict[str, Node] = {}
    for source in value.value if isinstance(value, SequenceNode) else [value]:
        _check_tag(source)
        merged = _members(source, merged_already) | merged
    return merged


def _kind(node: Node) -> str:
    return str(node.tag).removeprefix(_STANDARD_TAG)


def _check_tag(node: Node) -> None:
    """A tag such as !env asks for work that is not done here, so its text would be wrong."""
    if _kind(node) not in _KNOWN_TAGS:
        tag = quoted(str(node.tag).replace(_STANDARD_TAG, "!!"))
        raise error_at(node, f"the tag {tag} is not supported; write the value, or quote the text")


def _scalar(node: ScalarNode, field: str | None) -> str:
    text, kind = str(node.value), _kind(node)
    if field in _TEXT_FIELDS and kind != "null":
        # A block ends in a newline, which nobody means as part of a path or a name.
        return _string(text.rstrip("\n") if node.style in ("|", ">") else text)
    if field in _TEXT_FIELDS and field not in ("id", "owner"):
        raise error_at(node, f"{field} is null; give it a value, or leave it out to keep its own")
    if (field == "enabled" or kind == "bool") and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if kind == "null":
        return "null"
    # 007, 1_000 and dates have no JSON form that keeps what was typed, so they stay text.
    return text if kind in ("int", "float") and _JSON_NUMBER.fullmatch(text) else _string(text)


def _string(text: str) -> str:
    # YAML reads an escaped surrogate pair as two halves, which UTF-8 cannot encode unescaped.
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _with_line(message: str, text: str) -> str:
    if not (place := re.search(r" \(byte (\d+)\)", message)):
        return message
    line = text.encode().count(b"\n", 0, int(place[1])) + 1
    return f"line {line}: {message.replace(place[0], '')}"


def _described(error: Any) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return "it is neither YAML nor JSON: " + str(error).partition("\n")[0]
    problem = " ".join(filter(None, [error.context, error.problem]))
    hint = _QUOTING_HINT if "alias" in problem or "block scalar" in problem else ""
    if "'\\t'" in problem:
        hint = "; indent with spaces, not tabs"
    elif re.search("[:-]\u00a0", mark.buffer or ""):
        hint += "; the file has a no-break space after : or -, where YAML needs a plain one"
    return f"line {mark.line + 1}, column {mark.column + 1}: {problem}{hint}"
