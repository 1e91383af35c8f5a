"""Whether observations fall into separate clusters, and which cluster each is in."""
