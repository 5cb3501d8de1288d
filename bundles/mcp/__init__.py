"""Tools, resources and prompts from Model Context Protocol servers."""
