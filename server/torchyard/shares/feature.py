"""Members make shares, and anyone who has a link may read its share."""

from torchyard.http.features import Access, Feature
from torchyard.http.stored import StoredKind, named_by
from torchyard.shares import pages, routes
from torchyard.shares.store import Shares
from torchyard.shares.tables import shares as table


def shares_feature(shares: Shares) -> Feature:
    async def remove(item: str) -> None:
        if share := await shares.get(item):
            await shares.remove(share)

    shares.apply_term()
    return Feature(
        api=[routes.router],
        pages=[pages.router],
        access={
            Access.MEMBER: "/api/v1/shares",
            Access.OPEN: "/(s|embed)/[^/]+|/api/v1/shares/[^/]+(/recording|/preview)?",
        },
        services=[shares],
        stored={"share": StoredKind("Shared links", named_by(table.c.id, table.c.title), remove)},
    )
