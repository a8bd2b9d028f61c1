"""Images and HTML pages."""
