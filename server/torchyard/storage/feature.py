"""Each person sees what they keep, also when no link admits them any longer. The owner sees the whole."""

from collections.abc import Sequence
from pathlib import Path

from torchyard.accounts.settings import StoreSettings
from torchyard.db.database import Database
from torchyard.http.features import Access, Feature
from torchyard.storage import routes
from torchyard.storage.inventory import Inventory


def storage_feature(database: Database, data_dir: Path, others: Sequence[Feature]) -> Feature:
    kinds = {name: kind for feature in others for name, kind in feature.stored.items()}
    return Feature(
        api=[routes.router],
        access={Access.ACCOUNT: "/api/v1/storage(/items/[^/]+)?"},
        services=[Inventory(database, data_dir, StoreSettings(), kinds)],
    )
