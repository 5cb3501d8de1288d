"""Tools that fetch pages from the web, and search it."""
