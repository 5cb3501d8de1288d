"""What runs inside a program's process. It is sent as text, and uses the standard library only."""
