"""Where inputs come from: folders, the store, git, URLs and installed packages."""
