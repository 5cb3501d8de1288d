"""What a composition or a lock says, as data and as text."""
