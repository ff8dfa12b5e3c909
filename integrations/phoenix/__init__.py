"""Phoenix, over its REST API. Its own package takes 16 s to import, so it is never imported here."""
