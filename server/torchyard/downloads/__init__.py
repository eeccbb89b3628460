"""Scripts' downloads: who may have what fetched, and the owner's list of sites."""
