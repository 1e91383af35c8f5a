"""The columns of every stored table, a module per stage."""
