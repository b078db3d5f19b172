// What a page shows until the first run is logged.

import { h } from "./dom.js";
import { code } from "./format.js";
import { emptyState } from "./states.js";

const INSTALL = `pip install ./client      # Python
make client-ts-package    # TypeScript; then npm install the .tgz in client-ts/`;

const EXAMPLE = `from rp_dag_client import LogWriter

log = LogWriter()
with log.run("workflows/unpack.js", params={"file": "a.zip"}) as run:
    with run.node("fetch") as node:
        node.result = {"bytes": 1024}`;

export function noRunsYet() {
  const state = emptyState("No runs yet", "Install a client from a clone of rp-dag:");
  const variables = [code("RP_DAG_URL"), " and ", code("RP_DAG_CACHE_URL")];
  state.append(
    h("pre", { class: "example" }, INSTALL),
    h("p", {}, "Set ", variables, ", which ", code("rp-dag dev"), " prints, and log a run:"),
    h("pre", { class: "example" }, EXAMPLE),
    h("p", {}, "To look around first, start ", code("rp-dag dev --demo"), "."),
  );
  return state;
}
