"""Secrets in command lines."""

import json
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from rp_dag_client import LogWriter
from tests.unit.client.stored import logged

MASK = "<redacted>"


def forms(command, secret):
    """As a shell takes it, as a list, and as errors and JSON quote those."""
    words = [word.replace("§", secret) for word in command.split()]
    line = shlex.join(words) if " " in secret else " ".join(words)
    errors = [str(subprocess.CalledProcessError(1, given)) for given in (line, words)]
    return [line, words, *errors, json.dumps(words), json.dumps(json.dumps(words))]


@pytest.mark.parametrize("secret", ["pw", "made-up:4711&x", "made up 4711"])
@pytest.mark.parametrize(
    "command",
    [
        "curl -u ann:§ https://h/x",
        "/usr/bin/curl https://h/x -sSu ann@example.com:§",
        "curl -uann:§ --proxy-user bob:§ h",
        "mysql -uroot -p§ -P3306 shop",
        "docker exec db mariadb-dump -p§ shop",
        "docker login -u ann -p § registry",
        "mongosh -p § shop",
        "sshpass -p § ssh -p 2222 h",
        "redis-cli -a § ping",
        "deploy --api-key § --region eu",
        "keytool -storepass § -list",
    ],
)
def test_a_command_loses_its_password_and_nothing_else(command, secret):
    for form in forms(command, secret):
        expected = json.loads(json.dumps(form).replace(secret, MASK))
        assert logged(form) == expected


@pytest.mark.parametrize(
    "command",
    [
        "docker run -u 1000:1000 --name mysql -p3306:3306 mysql",
        "curl -u ann h",
        "mysql -p shop",
        "ssh -p2222 h mkdir -p a",
        "find /var/lib/mysql -print",
        "pg_dump --no-password shop",
        "deploy --password --verbose",
        "deploy --password ${DB_PASSWORD} --token-file t --key k1",
        "curl -u ann:${PASSWORD} h",
    ],
)
def test_other_commands_are_unchanged(command):
    for form in forms(command, ""):
        assert logged(form) == form


def test_a_quote_left_open_in_one_argument_does_not_take_in_the_next():
    assert logged(["sh", "-c", "x --token 'a", "b"]) == ["sh", "-c", f"x --token '{MASK}", "b"]


def test_a_failed_subprocess_shows_its_command_without_the_password():
    log, secret = LogWriter.in_memory(), 'it\'s "made up" 4711'
    with suppress(subprocess.CalledProcessError), log.run("w"):
        subprocess.run([sys.executable, "-c", "exit(3)", "--password", secret], check=True)
    [record] = log.runs
    assert f"'--password', '{MASK}']" in record["error"]
    assert "made up" not in record["stack"]
