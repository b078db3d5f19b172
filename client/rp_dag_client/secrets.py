"""What counts as a secret. The service refuses in triggers what the log writer would mask."""

from rp_dag_client._shared.secrets import SecretFinder

__all__ = ["SecretFinder"]
