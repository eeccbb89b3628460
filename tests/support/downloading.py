"""A script that downloads in each of the usual ways, for the page and for a terminal, and the sites that it needs."""

import io
import json
import subprocess
import zipfile

from support.server import TORCHYARD, checkout_environment

BIG = bytes(range(256)) * 20_000

SCRIPT = """
import asyncio, hashlib, urllib.request
import httpx, requests, torch, huggingface_hub as hub

RAW = "raw.githubusercontent.com/a/b/main"
with urllib.request.urlopen(f"http://{RAW}/names.txt") as reply:
    print("urllib", reply.status, reply.headers.get_content_type(), reply.readlines())
try:
    urllib.request.urlretrieve(f"https://{RAW}/absent.txt")
except urllib.error.HTTPError as error:
    print("absent", error.code, error.read())
reply = requests.get("https://github.com/a/b/raw/main/names.txt")
print("requests", reply.url, [each.status_code for each in reply.history], reply.text.split())
big = b"".join(requests.get(f"https://{RAW}/big.bin", stream=True).iter_content(100_000))
print("streamed", big == bytes(range(256)) * 20_000)
print("httpx", httpx.get(f"https://{RAW}/names.txt").text.split(), httpx.head(f"https://{RAW}/big.bin").headers["content-length"])

async def both():
    async with httpx.AsyncClient() as client:
        return await asyncio.gather(*(client.get(f"https://{RAW}/{name}") for name in ("names.txt", "big.bin")))
print("async", [len(reply.content) for reply in asyncio.run(both())])

print("hub", *(open(hub.hf_hub_download("org/tiny", name)).read() for name in ("config.json", "model.bin")))
print("api", hub.model_info("org/tiny").sha[:6])
try:
    hub.hf_hub_download("org/tiny", "absent.json")
except hub.errors.EntryNotFoundError:
    print("no such file")

print("weights", torch.hub.load_state_dict_from_url("https://download.pytorch.org/models/w.pth", progress=False))
print("repository", torch.hub.load("a/b", "twice", 4, trust_repo=True, verbose=False))
"""

PRINTED = [
    "urllib 200 text/plain [b'ada\\n', b'bo\\n']",
    "absent 404 b'nothing here'",
    "requests https://raw.githubusercontent.com/a/b/main/names.txt [302] ['ada', 'bo']",
    "streamed True",
    "httpx ['ada', 'bo'] 5120000",
    "async [7, 5120000]",
    'hub {"layers": 2} the weights',
    "api c0ffee",
    "no such file",
    "weights {'w': tensor([0, 1, 2])}",
    "repository tensor([8])",
]


def add_sites(origin):
    import torch

    from support.origin import COMMIT

    weights, repository = io.BytesIO(), io.BytesIO()
    torch.save({"w": torch.arange(3)}, weights)
    with zipfile.ZipFile(repository, "w") as archive:
        archive.mkdir("b-main")
        archive.writestr("b-main/hubconf.py", "import torch\ndef twice(n): return torch.tensor([2 * n])")
    raw = "raw.githubusercontent.com/a/b/main"
    origin.add_model("org/tiny", b'{"layers": 2}', b"the weights")
    origin.pages |= {
        f"/{raw}/names.txt": (200, {"Content-Type": "text/plain"}, b"ada\nbo\n"),
        f"/{raw}/big.bin": BIG,
        "/github.com/a/b/raw/main/names.txt": (302, {"Location": f"https://{raw}/names.txt"}, b""),
        "/huggingface.co/api/models/org/tiny": json.dumps({"id": "org/tiny", "sha": COMMIT}).encode(),
        "/download.pytorch.org/models/w.pth": weights.getvalue(),
        "/github.com/a/b/tree/main/": b"<html>",
        "/api.github.com/repos/a/b/branches": b'[{"name": "main"}]',
        "/github.com/a/b/zipball/main": (302, {"Location": "https://codeload.github.com/a/b.zip"}, b""),
        "/codeload.github.com/a/b.zip": repository.getvalue(),
    }


def run(folder, source, *flags, **variables):
    (folder / "main.py").write_text(source)
    homes = {name: str(folder / name) for name in ("HF_HOME", "TORCH_HOME", "TORCHYARD_DATA_DIR")}
    environment = checkout_environment(TORCHYARD_DEVICE="cpu", HF_TOKEN="", **homes) | variables
    command = [*TORCHYARD, "run", "main.py", *flags]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if not line.startswith("Downloading: ")]


class Script:
    """A run of this person's, whose script has only its ticket."""

    def __init__(self, server, person):
        self.person, self._server = person, server
        run = person.start_run().json()
        self.path, self.ticket = f"runs/{run['id']}", run["ticket"]

    def post(self, path, body=""):
        headers = {"Authorization": "", "Origin": "null"}
        url = f"/api/v1/{self.path}/downloads/{path}"
        return self._server.http.post(url, content=self.ticket + body, headers=headers)

    def ask(self, url, method="GET"):
        while (state := self.post("ask", json.dumps({"url": url, "method": method})).json())[
            "state"
        ] == "fetching":
            pass
        return state

    def permit(self, host, allowed=True, by=None):
        return (by or self.person)("PUT", f"{self.path}/download-permit", {"host": host, "allowed": allowed})
