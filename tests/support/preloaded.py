"""The work that is done once for all the processes of forked.py. Nothing else imports this."""

import gc
import os
import tempfile
from importlib import import_module

# prometheus_client counts across workers only if this is set when it is imported. Each service
# then names a folder of its own.
with tempfile.TemporaryDirectory() as os.environ["PROMETHEUS_MULTIPROC_DIR"]:
    # multiprocessing runs the main script again in each process, and that imports pytest.
    for module in ("pytest", "rp_dag.cli", "rp_dag.serve", "rp_dag.wiring", "tests.support.forked"):
        import_module(module)
    # The command line puts these off until it needs them.
    for module in ("rich.live", "rp_dag.cli.table_layout", "rp_dag.cli.trigger_files", "tzlocal"):
        import_module(module)
    import_module("api.openapi_document").handwritten_openapi()
gc.freeze()  # Or each process copies these objects' pages when it first collects garbage.
