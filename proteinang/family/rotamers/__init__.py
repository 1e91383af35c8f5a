"""Side chains: their rotamers at each position, and a density of their χ angles."""
