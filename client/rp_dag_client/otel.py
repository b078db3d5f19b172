"""OpenTelemetry spans in a run's tree. It needs the extra: `pip install './client[otel]'`."""

from rp_dag_client._writer.spans import SpanProcessor

__all__ = ["SpanProcessor"]
