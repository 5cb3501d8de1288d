"""Small tools that plugins share, one module for each job."""
