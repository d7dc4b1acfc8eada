"""One model call. Nothing here reads or writes a store.

failover (each route, or a pool's members) → recovery (each way to fit it) → attempt (with retries)
"""
