"""Managing stored sessions: reading, querying, export and import."""
