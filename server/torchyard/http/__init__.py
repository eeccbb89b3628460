"""What all routes share: the guard, problems, limits on bodies, and the OpenAPI description."""
