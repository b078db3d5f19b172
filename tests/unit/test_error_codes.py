import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.log.failures.error_codes import without_codes
from domain.log.failures.error_groups import error_group_of
from domain.log.failures.error_pattern import pattern_of
from domain.log.failures.error_text import read_error

# Each with the id that commit fbaaca0 gave it.
WITH_CODES = [
    ("HTTP 500 from the bank", "c75193166eae4589"),
    ("exit code 137", "a1eee09ef6ca50b1"),
    ("Error: Request failed with status code 429", "cf377b7f125ff173"),
    ("HTTP/1.1 503", "ea167679bffe0a46"),
    ("failed: status=502 tries=3", "0d9fa1724e5c6d33"),
    ("HTTP 500: 12 rows lost", "a26e5efdb04016b3"),
    ("exit status -9", "49b8219e8d174fa5"),
    ({"message": "Request failed", "status": 503}, "137c407ac7dcce04"),
    ({"status": 503}, "ea167679bffe0a46"),
    (
        "CalledProcessError: Command '['git', 'pull']' returned non-zero exit status 1.",
        "0dae6ffcae6ea845",
    ),
]
WITHOUT_CODES = [
    ("order 401 not found", "e2e28f95fd123f20"),
    ("HTTPError: HTTP Error 404: Not Found", "7cbe8dd594b61e5c"),
    ("HTTPError: 404 Client Error: Not Found for url: http://a/b", "0d65bdd1e5ee901e"),
    ("S3UploadError: gave up after 3 attempts", "6d72499787b31d23"),
    ("ConnectError: [Errno 111] Connection refused", "2601c462dd8112d8"),
    ("ファイル「a.csv」がありません", "c8476ae8fd4a65b7"),
    ('violates constraint "pk"\nDETAIL:  Key (id)=(7) already exists.', "ae76a92aba688f8f"),
    ("violates check\nDETAIL:  Failing row contains (7, ann, null).", "22bd3ec6ba71d258"),
    ({"name": "TypeError", "message": "x is not a function"}, "95b9f285c85bb69d"),
]
STATUSES = [
    "HTTP {}", "HTTP/1.1 {}", "http_{}", "HTTP Error {}: no", "HTTP status {} from api.example.com",
    "status={}", "status:{}", "statusCode: {}", "status_code={}, body=x", "StatusCode={}",
    "Request failed with status code {}", "Server returned HTTP response code: {} for URL: http://a",
    '{{"status": {}}}', '{{"status":"{}"}}', "{{'code': {}}}", "Error code: {} - no",
    "<Response [{}]>", "<HttpError {} when requesting>", "HTTPException: {}: no",
    "ApiException: ({})", "ClientResponseError: {}, message='no'", "An error occurred ({}) when",
    "the bank returned {}", "responded with a {} status", "got {} from the bank", "Error {}",
    "too many {} error responses", "{} Client Error:  for url: http://a", "Client error '{} ' for",
    'upstream said "HTTP {}"', "Statuscode {}", "código de estado {}", "状态码{}",
]  # fmt: skip
EXITS = [
    "exit code {}", "exit status {}", "Exit {}", "exited with {}", "exited with code {}.",
    "exited ({})", "exitCode={}", "exit_code: {}", "returncode={}", "rc={}", "Exit-Code {}",
    "Process exited with an error (Exit value: {})", "killed by signal {}", "code de sortie {}",
    "returned a non-zero code: {}", 'err="exit status {}"', "終了コード {}", "код возврата {}",
]  # fmt: skip


def group(error):
    return error_group_of("pay", "charge:7", read_error(msgspec.Raw(msgspec.json.encode(error))))


@pytest.mark.parametrize(
    ("template", "codes"),
    [(template, [401, 429, 500]) for template in STATUSES]
    + [(template, [1, 2, 137, -9, 3221225477, "0xC0000005"]) for template in EXITS],
)
def test_a_code_separates_groups(template, codes):
    groups = {group(template.format(code)) for code in codes}
    assert len(groups) == len(codes)
    assert len({each.without_codes() for each in groups}) == 1


@pytest.mark.parametrize("member", ["status", "statusCode", "exit_code", "returncode", "code"])
def test_a_code_in_an_object_separates_groups(member):
    patterns = [group({"error": {"message": "no"}, member: code}).pattern for code in (1, 503)]
    assert patterns == ["no (code 1)", "no (code 503)"]


@pytest.mark.parametrize(
    "template",
    [
        "order {} not found", "Order {} Not Found", "order {} error", "KeyError: {}",
        "ValueError: {} is not in list", "zip code {} is unknown", "query returned {} rows",
        "expected 12, got {}", "HTTP {} ms", "status of order {} is unknown", "src={}",
        "cannot get http://a/b?status={}", "cannot get /b?status={}", "cannot read /status/{}",
        "no page 'exit {}'",
        "status {}-12-01", "{} errors", "line {}: server error", "HTTP 503 for order {}",
    ],
)  # fmt: skip
def test_another_number_does_not(template):
    assert len({group(template.format(number)) for number in (401, 429, 500)}) == 1


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("HTTP 503 for order 401", "HTTP 503 for order <*>"),
        ("exit code 137 after status=502", "exit code 137 after status=502"),
        ("bad answer HTTP/1.1 503", "bad answer <*> (code 503)"),
    ],
)
def test_a_code_is_shown_in_its_place_or_at_the_end(text, pattern):
    assert pattern_of(text) == pattern


@pytest.mark.parametrize(("error", "released_id"), WITH_CODES)
def test_without_its_codes_a_group_has_its_released_id(error, released_id):
    assert group(error).id != released_id
    assert group(error).without_codes().id == released_id


@pytest.mark.parametrize(("error", "released_id"), WITHOUT_CODES)
def test_a_group_that_was_right_keeps_its_released_id(error, released_id):
    assert group(error).id == released_id
    assert group(error).without_codes() == group(error)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.sampled_from([*STATUSES, *EXITS, "{} rows", "S3Error", "x" * 480]), max_size=4))
def test_codes_are_all_that_differs_between_the_groups_of_one_message(parts):
    one, other = ("; ".join(part.format(code) for part in parts) for code in (418, 507))
    assert without_codes(pattern_of(one)) == without_codes(pattern_of(other))
