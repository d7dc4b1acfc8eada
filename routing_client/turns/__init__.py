"""One turn. Start reading at `run.py`, and see `writer.py` for what is saved and when."""
