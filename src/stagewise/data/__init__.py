"""Any table to a schema and bins."""
