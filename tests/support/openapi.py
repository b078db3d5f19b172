"""Holding answers to the OpenAPI document."""

import json
import re
from functools import cache

from jsonschema_rs import Draft202012Validator

from api.app import routes

DOCUMENT = json.loads(routes(service=None, monitoring=None)["/openapi.json"].document)

_TEMPLATES = {
    template: re.compile(re.sub(r"\{\w+\}", "[^/]+", template))
    for template in sorted(DOCUMENT["paths"], key=lambda template: "{" in template)
}


def check_answer(method, path, answer):
    method = "GET" if method == "HEAD" else method
    template = next((t for t, pattern in _TEMPLATES.items() if pattern.fullmatch(path)), None)
    if method.lower() not in DOCUMENT["paths"].get(template, {}):
        assert answer.status in (404, 405) or method == "OPTIONS", f"{path} is not documented"
        return
    media_type = answer.headers.get("content-type", "").partition(";")[0] if answer.content else ""
    validator = _validator(template, method.lower(), answer.status, media_type)
    if media_type.endswith(("/json", "+json")):
        validator.validate(answer.json)


@cache
def _validator(template, method, status, media_type):
    responses = DOCUMENT["paths"][template][method]["responses"]
    response = responses.get(str(status)) or responses.get(f"{status // 100}XX")
    assert response, f"{method} {template} does not document a {status}"
    if "$ref" in response:
        response = DOCUMENT["components"]["responses"][response["$ref"].rpartition("/")[2]]
    if not media_type:
        return None
    schema = response["content"][media_type].get("schema", {})
    return Draft202012Validator({**schema, "components": DOCUMENT["components"]})
