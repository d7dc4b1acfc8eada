"""Running a dialog for one turn."""
