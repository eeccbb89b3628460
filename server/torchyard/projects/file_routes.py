"""Uploading and downloading large files, as streams."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel

from torchyard.accounts.auth import Caller
from torchyard.http.bodies import check_size, stream_body
from torchyard.http.features import Injected
from torchyard.http.openapi import binary_body, other_answer
from torchyard.http.problems import Problem, invalid
from torchyard.http.trees import check_paths
from torchyard.projects import bodies
from torchyard.projects.files import Files
from torchyard.projects.readers import Reader
from torchyard.projects.settings import MAX_FILE_BYTES, SMALL_FILE_BYTES

router = APIRouter(tags=["projects"])

Sha256 = Annotated[str, Path(pattern=bodies.SHA256)]

BYTES = "application/octet-stream"


class UploadedFile(BaseModel):
    sha256: str
    size: int


class Download(FileResponse):
    chunk_size = 2**20


def check_upload(path: str, size: int) -> None:
    check_paths({path}, "path")
    check_size(size, MAX_FILE_BYTES, f"{path} is over the limit of 2 GiB for one file.")
    if size <= SMALL_FILE_BYTES:
        raise invalid("", "must be over 2 MiB, since a smaller file is saved with its project")


@router.post("/files", status_code=201, openapi_extra=binary_body(BYTES))
async def upload_file(
    request: Request,
    files: Injected[Files],
    caller: Caller,
    project: Annotated[str, Query(pattern=bodies.KEY)],
    path: str,
) -> UploadedFile:
    """Keep a file of over 2 MiB for that place in a project. Then save the project with its hash."""
    if "content-length" not in request.headers:
        raise Problem(411, "length-required", "Give the file's size, in Content-Length.")
    size = int(request.headers["content-length"])
    check_upload(path, size)
    return UploadedFile(**(await files.add(caller.id, project, path, size, stream_body(request)))._asdict())


@router.get("/files/{sha256}", **other_answer(BYTES))
async def download_file(sha256: Sha256, files: Injected[Files], reader: Reader) -> FileResponse:
    """It takes a Range header."""
    return Download(await files.find(reader.person, sha256, reader.key_pattern), media_type=BYTES)


@router.delete("/files/{sha256}", status_code=204)
async def delete_file(sha256: Sha256, files: Injected[Files], caller: Caller) -> None:
    """Frees the room of a file that only a history has, or that no project took."""
    await files.remove(caller.id, sha256)
