"""What the client and the engine say to each other. Free of I/O and of PyTorch; both ends import it."""

VERSION = 2

MAX_MESSAGE_BYTES = 64 * 2**20
"""No message is larger. A bigger tensor travels as several messages."""
