"""What counts as a secret. The writer masks by this rule, and the service refuses triggers by it.

It goes by names and by well-known shapes. It never guesses from how random a value looks, which
would hide the order numbers and ids that people search for. docs/secrets.md gives the rule, and
tests/fixtures/masking_cases.json its cases.
"""

from rp_dag_client._shared.secrets.in_data import SecretFinder
from rp_dag_client._shared.secrets.in_text import masked, may_hold_secret
from rp_dag_client._shared.secrets.names import MASK, NameRule, is_literal, is_secret_name

__all__ = [
    "MASK",
    "NameRule",
    "SecretFinder",
    "is_literal",
    "is_secret_name",
    "masked",
    "may_hold_secret",
]
