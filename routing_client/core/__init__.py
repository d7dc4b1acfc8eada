"""What all the rest shares: the reply, errors, tools, the route table and the contracts."""
