"""Seeded data: secrets, the places where programs put them, and ordinary values."""

import json
from types import SimpleNamespace
from urllib.parse import quote, quote_plus, urlencode

MARK = "Zq"  # All through every secret, and in no ordinary value, so that a fragment shows too.
PEM = "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----"

_NAMES = ["password", "apiKey", "X-Api-Key", "client_secret", "REFRESH_TOKEN", "Authorization"]
_WORDS = ["author", "secretary", "key", "max_tokens", "cache_key", "password policy", "Müller"]
_WORDS += ["ann@example.com", "4111111111111111", "https://h:8080/a?key=1", "Loading...", "a"]


def secret_from(random):
    pieces = (
        MARK + random.choice("0123456789 !\"'\\/@:%&=+é\n{,") for _ in range(random.randint(3, 20))
    )
    return "".join(pieces) + MARK


def declared(random, secret):
    """The secret, under a name or in a shape that gives it away."""
    name = random.choice(_NAMES)
    value = random.choice(
        [
            {name: secret},
            SimpleNamespace(**{name: secret.encode()}),
            [(name, secret)],
            [{"name": name, "value": secret}],
            json.dumps({name: secret}),
            repr({name: secret}),
            f"https://h/export?{urlencode({'format': 'csv', name: secret})}",
            f"postgresql://app:{quote(secret, safe='')}@db/shop",
        ]
    )
    for _ in range(random.randrange(4)):
        value = random.choice([[1, value, 2], {"inner": value}])
    return value


def echoed(random, secret):
    """The secret, with nothing to say that it is one."""
    return f"got {random.choice([str, repr, ascii, json.dumps, quote, quote_plus])(secret)} back"


def ordinary(random, depth=3):
    kind, size = random.randrange(5 if depth else 3), random.randrange(4)
    if kind == 3:
        return [ordinary(random, depth - 1) for _ in range(size)]
    if kind == 4:
        return {word: ordinary(random, depth - 1) for word in random.sample(_WORDS, size)}
    return [random.randrange(10**16), random.random() < 0.5, " ".join(random.sample(_WORDS, size))][
        kind
    ]
