"""A shell for each session, whose folder and variables last from call to call."""
