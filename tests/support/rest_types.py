"""Generates the page's REST types. `scripts/rest-types` runs this."""

import subprocess
import tempfile

from support.server import ROOT, Server

PATH = ROOT / "web/src/protocol/rest.ts"


def generate(server):
    document = server.http.get("/api/v1/openapi.json").raise_for_status().content
    return subprocess.check_output(["node", ROOT / "web/scripts/rest-types.js"], input=document).decode()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(TORCHYARD_DATA_DIR=folder) as server:
        PATH.write_text(generate(server))
