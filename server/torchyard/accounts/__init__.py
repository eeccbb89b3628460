"""Who is asking, what they may use, and the log of what they did."""
