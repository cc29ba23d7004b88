"""Stages, queues and the ledger. Knows no codec and no model."""
