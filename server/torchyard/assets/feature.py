"""The page, its runtime and the examples, which are open to anyone."""

from torchyard.assets import api_docs, catalog, routes
from torchyard.assets.build import Build
from torchyard.http.features import Access, Feature


def assets_feature(build: Build) -> Feature:
    pages = r"/|/favicon\.ico|/assets/.+|/examples/[^/]+"
    api = r"/api/v1/(health|examples(/[^/]+)?|openapi\.json|docs(/[^/]+)?)"
    return Feature(
        api=[api_docs.router, catalog.router],
        pages=[routes.router],
        access={Access.OPEN: f"{pages}|{api}", Access.SANDBOX: "/runtime/.+"},
        services=[build],
    )
