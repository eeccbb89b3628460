"""Takes a script's requests for web addresses to the server, which fetches and caches them."""
