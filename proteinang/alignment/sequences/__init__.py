"""How alike sequences are: scores, profiles, searches and multiple alignments."""
