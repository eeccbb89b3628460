"""What makes an engine on a GPU behave as the devices that a script's labels name."""
