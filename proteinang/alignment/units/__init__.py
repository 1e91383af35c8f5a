"""What was observed, and which observations are independent of each other."""
