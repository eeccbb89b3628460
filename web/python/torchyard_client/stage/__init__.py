"""What `ui` shows besides plain shapes: controls, pictures made of many numbers, and logged values."""
