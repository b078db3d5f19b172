"""Prints the document that the service serves at /openapi.json, without starting one."""

import sys

from api.app import routes

sys.stdout.buffer.write(routes(service=None, monitoring=None)["/openapi.json"].document)
