"""Two versions of an application, compared on their own traffic."""
