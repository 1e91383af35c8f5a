"""From atoms to chains: which residues are polymer, which are bonded, which atoms count."""
