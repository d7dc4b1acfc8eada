"""One codec for each wire format. A codec reads and writes a format, and uses no network."""
