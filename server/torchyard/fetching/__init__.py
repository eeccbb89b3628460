"""Fetches files from the web once, and keeps them in a cache. `fetcher.Fetcher` is the way in."""
