"""The demo's catalogue, and workflows that pretend to work."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from rp_dag_client import Run

UNPACK = "workflows/file-unpack.js"
INDEX = "workflows/file-index.js"
FULFIL = "workflows/order-fulfil.js"
CHARGE = "workflows/payment-capture.js"
REPORT = "workflows/nightly-report.js"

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
]


@dataclass
class World:
    """What a workflow meets: chance, and time that passes."""

    random: Random
    wait: Callable[[float], None]
    failure_rate: float = 0.04

    def work(self, seconds: float, failure: Exception | None = None) -> None:
        self.wait(seconds * self.random.lognormvariate(0, 0.4))
        if failure and self.random.random() < self.failure_rate:
            raise failure

    def step(
        self,
        run: Run,
        name: str,
        seconds: float,
        result: object,
        input: object = None,
        failure: Exception | None = None,
    ) -> None:
        with run.node(name, input) as node:
            self.work(seconds, failure)
            node.result = result


def unpack(run: Run, world: World, files: int = 0, bad_file: int = -1) -> None:
    names = [f"scan-{n + 1:03d}.pdf" for n in range(files or world.random.randint(2, 5))]
    size = world.random.randrange(10**6, 10**8)
    world.step(
        run,
        "download",
        1.2,
        {"bytes": size},
        {"bucket": "inbox"},
        TimeoutError("storage did not answer in 30 s"),
    )
    world.step(run, "list entries", 0.2, names)
    for position, name in enumerate(names):
        with run.sub(f"index:{name}", INDEX, {"file": name}) as child:
            _index(child, world, name, position == bad_file)
            child.result = {"indexed": True}
    world.step(run, "notify owner", 0.3, {"sent": True})


def _index(run: Run, world: World, name: str, encrypted: bool) -> None:
    world.step(run, "detect type", 0.1, "application/pdf", {"file": name})
    with run.node(f"extract:{name}", {"file": name, "ocr": True}) as node:
        world.work(1.5, ValueError(f"{name} has no readable pages"))
        if encrypted:
            raise PermissionError(f"{name} is encrypted and no password was given")
        node.result = {"pages": world.random.randint(1, 40), "language": "en"}
    world.step(run, "write index", 0.4, {"documentId": world.random.getrandbits(62)})


def fulfil(run: Run, world: World) -> None:
    order = {"orderId": world.random.getrandbits(62), "cents": world.random.randrange(500, 30_000)}
    world.step(
        run, "reserve stock", 0.4, {"reserved": True}, order, LookupError("an item is out of stock")
    )
    with run.sub("charge", CHARGE, order) as child:
        world.step(child, "check fraud score", 0.6, {"score": round(world.random.random() / 4, 2)})
        world.step(
            child,
            "capture",
            1.4,
            {"captured": order["cents"]},
            order,
            ConnectionError("the payment gateway answered 502"),
        )
    world.step(run, "print label", 0.8, {"carrier": "post"})
    world.step(run, "send receipt", 0.3, {"sent": True})


def report(run: Run, world: World) -> None:
    for region in ("emea", "americas", "apac"):
        world.step(
            run,
            f"query:{region}",
            9,
            {"rows": world.random.randrange(9000)},
            {"region": region},
            TimeoutError("the warehouse cancelled the query"),
        )
    world.step(run, "render", 2, {"pages": 4})


FIRED_BY_TRIGGERS: dict[str, Callable[[Run, World], None]] = {
    UNPACK: unpack,
    FULFIL: fulfil,
    REPORT: report,
}
