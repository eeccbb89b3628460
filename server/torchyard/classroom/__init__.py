"""Join links, the members who come through them, lessons and hand-ins."""
