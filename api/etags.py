"""A trigger's ETag, and reading If-Match."""

import re

import falcon
import msgspec

from api.responses import digest
from domain.errors import InvalidError
from domain.triggers.catalogue import TriggerWarning
from domain.triggers.trigger import Trigger
from domain.triggers.versions import Expected, trigger_version

# What follows the version stands for warnings, which an edit does not depend on.
_TAG = re.compile("(?P<version>(?P<revision>[0-9]{1,16})(?P<hash>-[0-9a-f]+)?)(-[0-9a-f]+)?")


def trigger_etag(trigger: Trigger, warnings: list[TriggerWarning]) -> str:
    # Warnings follow the catalogue, so they can change while the trigger does not.
    suffix = f"-{digest(msgspec.json.encode(warnings))[:8]}" if warnings else ""
    return trigger_version(trigger) + suffix


def expected(req: falcon.Request) -> Expected:
    """What If-Match names. Weak tags count, since proxies weaken what they gzip."""
    if req.get_header("If-Match") is None:
        return None
    if not req.if_match:  # Most often a variable that was not set.
        raise InvalidError("If-Match is blank; give an ETag, or leave the header out", "If-Match")
    if "*" in req.if_match:
        return None
    tags = filter(None, map(_TAG.fullmatch, req.if_match))
    return [tag["version"] if tag["hash"] else int(tag["revision"]) for tag in tags]
