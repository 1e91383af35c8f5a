"""What differs between groups of members."""
