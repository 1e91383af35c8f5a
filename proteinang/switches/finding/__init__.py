"""Finding switches and continuous motions in arrays of distances and torsions, without labels."""
