"""Mistakes that a user can mend, as opposed to bugs."""


class UserError(ValueError):
    """Bad input. The message names the file or key and the cause; commands exit with status 2."""
