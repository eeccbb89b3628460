"""Members make shares, and anyone who has a link may read its share."""

from torchyard.http.features import Access, Feature
from torchyard.shares import pages, routes
from torchyard.shares.store import Shares


def shares_feature(shares: Shares) -> Feature:
    shares.apply_term()
    return Feature(
        api=[routes.router],
        pages=[pages.router],
        access={
            Access.MEMBER: "/api/v1/shares",
            Access.OPEN: "/(s|embed)/[^/]+|/api/v1/shares/[^/]+(/recording|/preview)?",
        },
        services=[shares],
    )
