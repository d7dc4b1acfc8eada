"""A small application in each framework, all behind one interface.

`Driver(client, session_id, folder, stream=, tools=)` holds one conversation. It keeps its history
in `folder`, in the framework's own serialised form, and reads it back for every turn.
"""
