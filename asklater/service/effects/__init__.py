"""The ledger of an approved action."""
