"""Text as vectors, for the policies and for Colang dialogs."""
