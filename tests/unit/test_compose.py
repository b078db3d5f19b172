"""The rules of the Compose file and the Dockerfile that can be checked without Docker."""

import json
import re

from ruamel.yaml import YAML

from domain.triggers.catalogue import read_catalogue
from tests.support.paths import ROOT

SERVICES = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"]


def test_every_setting_in_the_env_file_reaches_the_service():
    service = SERVICES["rp-dag"]
    assert [entry["path"] for entry in service["env_file"]] == [".env"]
    # `environment` wins over `env_file`, unless it passes the variable on.
    fixed = {
        name
        for name, value in service["environment"].items()
        if value is not None and not value.startswith(f"${{{name}:")
    }
    assert fixed == {"RP_DAG_BIND", "RP_DAG_DATABASE_URL", "RP_DAG_CACHE_URL", "RP_DAG_BUS_URL"}


def test_checks_on_tokens_also_come_from_the_shell_or_another_env_file():
    read = set(re.findall(r"ACCESS_JWT_\w+", (ROOT / "infra" / "tokens.py").read_text()))
    assert {"ACCESS_JWT_ISSUER"} < read | {"RP_DAG_SCOPE"} <= set(SERVICES["rp-dag"]["environment"])


def test_the_documented_catalogue_is_quoted_so_that_compose_leaves_it_alone():
    page = (ROOT / "docs" / "deployment.md").read_text()
    [literal] = re.findall(r"^WORKFLOWS='([^']*)'$", page, re.MULTILINE)
    [workflow] = json.loads(read_catalogue({"WORKFLOWS": literal}).answer)["items"]
    assert workflow["parameters"]["properties"]["file"] == {"$ref": "#/$defs/path"}


def test_images_follow_a_release_line():
    images = [service["image"] for service in SERVICES.values() if "image" in service]
    images += re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert len(images) == 5
    for image in images:
        assert re.fullmatch(r"(python:3\.\d+|[a-z/]+:\d+)-[a-z-]+", image), image


def test_the_bus_keeps_its_streams_on_a_volume():
    command = SERVICES["nats"]["command"]
    assert "--jetstream" in command
    assert SERVICES["nats"]["volumes"] == [f"nats:{command[command.index('--store_dir') + 1]}"]
