"""A session store on PostgreSQL, for many hosts."""
