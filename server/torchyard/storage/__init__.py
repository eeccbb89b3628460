"""What takes the room in the store, and deleting it."""
