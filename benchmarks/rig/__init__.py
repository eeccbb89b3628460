"""What measurements are taken with: processes, a browser, a proxy and the peers."""
