"""The data that the plots and tables are drawn from, packed into the page."""
