"""The packages that a script in the browser may import. Like all of /runtime/, these routes are public."""

import asyncio
import gzip
import json

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from torchyard.assets.build import Build
from torchyard.assets.pages import IMMUTABLE, accepts_gzip, check_build
from torchyard.db import StoreError
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.packages.store import Packages

router = APIRouter(prefix="/runtime/{name}/packages", include_in_schema=False)


@router.get("/index.json")
def package_index(
    name: str, request: Request, build: Injected[Build], packages: Injected[Packages]
) -> Response:
    check_build(name, build)
    index = packages.index() | {"torchvision": build.runtime["torchvision.zip"].sha256}
    content = json.dumps(index, separators=(",", ":")).encode()
    headers = {"Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if accepts_gzip(request):
        content, headers["Content-Encoding"] = gzip.compress(content, 6), "gzip"
    return Response(content, headers=headers, media_type="application/json")


@router.get("/{sha256}/{file}")
async def package_file(
    name: str, sha256: str, file: str, build: Injected[Build], packages: Injected[Packages]
) -> Response:
    check_build(name, build)
    for source, package in (await asyncio.to_thread(packages.all)).values():
        if (package.sha256, package.file) != (sha256, file):
            continue
        path = packages.path(source, package)
        if source == "pyodide" and not path.exists():
            if not packages.has_mirror:  # anyone may ask here, and only a run has the server go to the CDN
                raise Problem(502, "download-failed", f"The server has not downloaded {package.name} yet.")
            try:
                await asyncio.wrap_future(packages.fetch(package))
            except StoreError as error:
                raise Problem(502, "download-failed", str(error)) from None
        return FileResponse(path, headers={"Cache-Control": IMMUTABLE}, media_type="application/zip")
    raise Problem(
        404, "no-such-package", f"The server has no package file {file[:200]!r}. Run the script again."
    )
