"""Which torsions move together within their main basins."""
