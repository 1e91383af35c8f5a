"""A density over whole chains of angles, each angle given those before it and related chains."""
