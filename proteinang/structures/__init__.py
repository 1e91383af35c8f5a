"""Structure files and trajectories, read into arrays and tables."""
