"""Where members come from: identifiers, sheets, family lists and downloads."""
