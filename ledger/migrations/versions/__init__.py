"""One module per revision, named for it. A released one is never edited."""
