"""The names, signatures and summaries that the editor completes from. Like all of /runtime/, this is public."""

from fastapi import APIRouter, Request, Response

from torchyard.api.services import Injected
from torchyard.assets.reference import reference_file
from torchyard.assets.routes import IMMUTABLE, accepts_gzip, check_build

router = APIRouter(include_in_schema=False)


@router.get("/runtime/{build}/reference.json")
def reference(build: str, request: Request, services: Injected) -> Response:
    check_build(build, services.build)
    file = reference_file(build)
    headers = {"Cache-Control": IMMUTABLE, "Vary": "Accept-Encoding"}
    if accepts_gzip(request):
        return Response(
            file.gzipped, headers=headers | {"Content-Encoding": "gzip"}, media_type=file.media_type
        )
    return Response(file.content, headers=headers, media_type=file.media_type)
