"""The settings: a module per section of the config file."""
