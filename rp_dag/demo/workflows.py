"""The demo's catalogue, and workflows that pretend to work."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any

from rp_dag.demo.writers import logger
from rp_dag_client import Run

UNPACK = "workflows/file-unpack.js"
INDEX = "workflows/file-index.js"
FULFIL = "workflows/order-fulfil.js"
CHARGE = "workflows/payment-capture.js"
REPORT = "workflows/nightly-report.js"
REFUND = "workflows/order-refund.js"

Params = dict[str, Any]

CUSTOMERS = ("Müller GmbH", "Northwind", "Café Étoile", "Tanaka Shoten", "Acme Ltd")
_COUNTRIES = ("DE", "DE", "FR", "NO", "JP", "CH")
_EXPRESS_COUNTRIES = ("DE",)
_RESERVE_QUERY = {
    "db.system": "postgresql",
    "db.statement": "UPDATE stock SET reserved = reserved + $1 WHERE sku = $2",
}

_UNPACK_PARAMETERS = {
    "type": "object",
    "properties": {
        "keep": {"type": "boolean", "description": "Keep the archive afterwards"},
        "maxFiles": {"type": "integer", "description": "Refuse larger archives"},
    },
}
CATALOGUE = [
    {
        "name": "file-unpack",
        "script": UNPACK,
        "brief": "Unpack an archive and index its files",
        "parameters": _UNPACK_PARAMETERS,
    },
    {"name": "file-index", "script": INDEX, "brief": "Extract a file's text and index it"},
    {"name": "order-fulfil", "script": FULFIL, "brief": "Charge, pack and ship an order"},
    {"name": "payment-capture", "script": CHARGE, "brief": "Capture an authorised payment"},
    {"name": "nightly-report", "script": REPORT, "brief": "Sum up yesterday's orders"},
    {"name": "order-refund", "script": REFUND, "brief": "Pay a returned order back"},
]
# How a step fails when chance picks it, by its name up to any colon. Other steps never fail.
# {n} is a number that differs each time, as in real messages.
_FAILURES = {
    "download": (TimeoutError, "storage did not answer for inbox/upload-{n}.zip in 30 s"),
    "reserve stock": (LookupError, "item SKU-{n} is out of stock"),
    "check fraud score": (TimeoutError, "no score after {n} ms"),
    "capture": (ConnectionError, "the payment gateway answered 502, request req_{n}"),
    "query": (TimeoutError, "the warehouse gave up on query {n}"),
}


@dataclass
class Simulation:
    """Gives the steps of a workflow their random durations and failures."""

    random: Random
    wait: Callable[[float], None]
    failure_rate: float = 0.02
    last_order: int = 48_000

    def order(self) -> Params:
        """What the event of a paid order carries."""
        self.last_order += 1
        customer, country = self.random.choice(CUSTOMERS), self.random.choice(_COUNTRIES)
        return {"order": self.last_order, "customer": customer, "country": country}

    def upload(self) -> Params:
        return {"archive": f"scans-{self.random.randrange(1000, 10_000)}.zip"}

    def work(self, seconds: float, failure: tuple[type[Exception], str] | None = None) -> None:
        self.wait(seconds * self.random.lognormvariate(0, 0.4))
        if failure and self.random.random() < self.failure_rate:
            kind, message = failure
            logger.warning("No luck at the second attempt; giving up")
            raise kind(message.format(n=self.random.randrange(1000, 10_000)))

    def step(
        self, run: Run, name: str, seconds: float, result: object, input: object = None
    ) -> None:
        with run.node(name, input) as node:
            self.work(seconds, _FAILURES.get(name.partition(":")[0]))
            node.result = result


def unpack(run: Run, sim: Simulation, params: Params, files: int = 0, bad_file: int = -1) -> None:
    run.label(archive=params["archive"])
    names = [f"scan-{n + 1:03d}.pdf" for n in range(files or sim.random.randint(2, 5))]
    size = sim.random.randrange(10**6, 10**8)
    sim.step(run, "download", 1.2, {"bytes": size}, {"bucket": "inbox", "key": params["archive"]})
    sim.step(run, "list entries", 0.2, names)
    for position, name in enumerate(names):
        with run.sub(f"index:{name}", INDEX, {"file": name}) as child:
            index(child, sim, name, position == bad_file)
            child.result = {"indexed": True}
    sim.step(run, "notify owner", 0.3, {"sent": True})


def index(run: Run, sim: Simulation, name: str, encrypted: bool) -> None:
    sim.step(run, "detect type", 0.1, "application/pdf", {"file": name})
    with run.node(f"extract:{name}", {"file": name, "ocr": True}) as node:
        with run.node("open"):
            logger.info("Opening %s, a PDF 1.7 file", name)
            sim.work(0.3, (ValueError, f"{name} has no readable pages"))
            if encrypted:
                logger.warning("It is locked with AES-256; trying the empty passphrase")
                raise PermissionError(f"{name} is encrypted and no password was given")
        sim.step(run, "recognise text", 1.2, {"words": sim.random.randrange(9000)})
        node.result = {"pages": sim.random.randint(1, 40), "language": "en"}
    sim.step(run, "write index", 0.4, {"documentId": sim.random.getrandbits(62)})


def fulfil(run: Run, sim: Simulation, params: Params, lock_seconds: float = 0) -> None:
    run.label({name: params[name] for name in ("order", "customer", "country")})
    payment = {"order": params["order"], "cents": sim.random.randrange(500, 30_000)}
    logger.info("Fulfilling order %s for %s", params["order"], params["customer"])
    with run.node("reserve stock", payment) as node:
        with run.span("UPDATE stock", _RESERVE_QUERY):
            sim.work(0.3)
            sim.wait(lock_seconds)
        if lock_seconds:
            logger.warning("Waited %d s for a lock that the stocktake holds", lock_seconds)
        sim.work(0.1, _FAILURES["reserve stock"])
        node.result = {"reserved": True}
    with run.sub("charge", CHARGE, payment) as child:
        with suppress(TimeoutError):  # A handled failure: the payment goes on without a score.
            sim.step(child, "check fraud score", 0.6, {"score": round(sim.random.random() / 4, 2)})
        sim.step(child, "capture", 1.4, {"paymentId": sim.random.getrandbits(62)}, payment)
    carrier, country = params.get("carrier", "post"), params["country"]
    with run.node("print label", {"carrier": carrier, "country": country}) as node:
        logger.info("Asking %s for a label to %s", carrier, country)
        with run.span("POST", {"url.full": f"https://{carrier}.example/labels"}):
            sim.work(0.8)
        if carrier == "express" and country not in _EXPRESS_COUNTRIES:
            logger.error("The carrier wants form CN23 for %s, and the order has none", country)
            raise ValueError(f"express needs a customs form for order {params['order']}")
        node.result = {"tracking": f"TRK{params['order'] * 7}"}
    sim.step(run, "send receipt", 0.3, {"sent": True})


def report(run: Run, sim: Simulation, params: Params) -> None:
    run.label(day=params["day"])
    for region in ("emea", "americas", "apac"):
        rows = {"rows": sim.random.randrange(9000)}
        sim.step(run, f"query:{region}", 9, rows, {"region": region, "day": params["day"]})
    sim.step(run, "render", 2, {"pages": 4})


FIRED_BY_TRIGGERS: dict[str, Callable[[Run, Simulation, Params], None]] = {
    UNPACK: unpack,
    FULFIL: fulfil,
    REPORT: report,
}
