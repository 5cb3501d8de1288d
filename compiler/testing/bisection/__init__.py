"""`tackroom bisect`: the smallest set of changes between two targets that makes something fail."""
