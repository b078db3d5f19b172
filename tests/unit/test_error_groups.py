import pytest

from domain.log.failures.error_groups import error_group_of, node_kind
from domain.log.failures.error_text import ErrorText


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("unpack:7", "unpack:*"),
        ("unpack:report.pdf", "unpack:*"),
        ("unpack:a:b\nc", "unpack:*"),
        ("page-12", "page-*"),
        ("item[3]", "item[*]"),
        ("load-123e4567-e89b-12d3-a456-426614174000", "load-*"),
        ("load_01ARZ3NDEKTSV4RRFFQ69G5FAV", "load_*"),
        ("wait-exec-19a4f3c2b10-2f", "wait-exec-*"),
        ("wait-exec-19a4f3c2b10-a", "wait-exec-*"),
        ("mail-ann@example.com", "mail-*"),
        ("align_ID000103", "align_ID*"),
        ("align_ID7", "align_ID*"),
        ("order4711-ship", "order*-ship"),
        ("part007", "part*"),
        ("unpack:", "unpack:"),
        *[(name, name) for name in ("charge", "upload-s3", "sha256", "step2", "oauth2", "grid3")],
        *[(name, name) for name in ("x509", "parse-iso8601", "sign_rsa2048", "base64url")],
    ],
)
def test_a_kind_is_the_name_without_its_instance(name, kind):
    assert node_kind(name) == kind


def error(kind, message):
    return ErrorText(message, kind, message)


def test_workflow_kind_of_node_and_pattern_make_the_group():
    group = error_group_of("ingest", "unpack:1", error("OSError", "bad block 1"))
    assert group == ("ingest", "unpack:*", "OSError: bad block <*>")
    assert group.id == error_group_of("ingest", "unpack:2", error("OSError", "bad block 2")).id
    others = [
        error_group_of("export", "unpack:1", error("OSError", "bad block 1")),
        error_group_of("ingest", "store:1", error("OSError", "bad block 1")),
        error_group_of("ingest", None, error("OSError", "bad block 1")),
        error_group_of("ingest", "unpack:1", error("EOFError", "bad block 1")),
        error_group_of("ingest", "unpack:1", None),
    ]
    assert len({group.id, *(other.id for other in others)}) == 6


def test_a_group_holds_nothing_that_a_database_refuses():
    assert "\x00" not in "".join(error_group_of("a\x00", "b\x00", error("", "c\x00")))
