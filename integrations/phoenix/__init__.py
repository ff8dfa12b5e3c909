"""Phoenix, over its REST API. Its own package is slow to import, so we never do."""
