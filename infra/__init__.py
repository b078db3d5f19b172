"""Adapters: SQLite, PostgreSQL, Valkey, NATS, gunicorn and local server processes."""
