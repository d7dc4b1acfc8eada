"""A small application in each framework.

`Driver(client, session_id, folder, stream=, tools=)` holds one conversation. It keeps its history
in `folder`, in the framework's own serialised form, and reads it back for every turn. The two
frameworks that can keep theirs in our log are driven by `storing`.
"""
