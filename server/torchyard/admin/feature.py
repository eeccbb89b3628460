"""It opens no path, so all of it is the owner's alone."""

from torchyard.admin import routes
from torchyard.http.features import Feature


def admin_feature() -> Feature:
    return Feature(api=[routes.router], pages=[routes.metrics_router])
