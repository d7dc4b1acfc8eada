import _imp
import logging
import sys
import threading


def test_python_still_has_the_private_names_that_the_fork_hooks_use():
    needed = [
        (_imp, "acquire_lock"),
        (_imp, "release_lock"),
        (sys, "_current_frames"),
        (logging, "_lock"),
        (threading.Lock(), "_at_fork_reinit"),
        (threading.RLock(), "_at_fork_reinit"),
    ]
    assert [name for owner, name in needed if not hasattr(owner, name)] == []
