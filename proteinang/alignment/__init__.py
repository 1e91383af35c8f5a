"""Which chains belong to a family, their columns and their weights."""
