"""A family's BAT and Bookstein coordinates, mean form and orientations."""
