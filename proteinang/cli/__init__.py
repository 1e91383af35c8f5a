"""The command line: a module per subcommand, each importing its work only when run."""
