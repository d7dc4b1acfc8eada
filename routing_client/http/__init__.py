"""What the servers share: origins, body limits, refusals and streamed replies."""
