"""The steps of a turn.

get_response:  queue → load → decide → call ⇄ tools → save
dispatch:                     decide → call
call:          failover (each route) → recovery (each way to fit it) → attempt (with retries)
"""
