"""The steps of a turn.

get_response:  queue → load → decide → call ⇄ tools → save
dispatch:                     decide → call
call:          for the route, then its fallbacks: hand off → fit → adapter, with retries
"""
