"""What a runtime needs from rp-dag: a log writer, a trigger cache and a plain API client."""

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import ApiError, Document, UnreachableError
from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._triggers.cache import TriggerCache
from rp_dag_client._triggers.replaying import ReplayError
from rp_dag_client._writer.log_writer import LogWriter
from rp_dag_client._writer.masking import hide
from rp_dag_client._writer.runs import Run, current_run
from rp_dag_client._writer.steps import step

__all__ = [
    "ApiError",
    "Client",
    "Document",
    "Event",
    "LogWriter",
    "ReplayError",
    "Run",
    "Trigger",
    "TriggerCache",
    "UnreachableError",
    "current_run",
    "hide",
    "step",
]
