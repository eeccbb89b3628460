"""Which addresses may be fetched."""

import re
from collections.abc import Collection
from urllib.parse import unquote

import httpx

from torchyard.fetching.errors import BadAddress, NotListed
from torchyard.wire.downloads import MAX_URL_CHARS, is_listed

HOST = r"(?:[a-z0-9_-]{1,63}\.){1,20}[a-z][a-z0-9-]{1,62}"
"""A name on the internet, in ASCII. No spelling of an IP address is one."""

# Where anyone can rent a part of a host and read its log, only the part that is needed is listed.
# fmt: off
DEFAULT_SITES = (
    # Models
    "huggingface.co", "cdn-lfs.huggingface.co", "hf.co", "cdn-lfs.hf.co",
    "cdn-lfs-us-1.hf.co", "cdn-lfs-eu-1.hf.co", "*.xethub.hf.co", "*.cdn.hf.co",
    "download.pytorch.org", "dl.fbaipublicfiles.com", "openaipublic.azureedge.net",
    "openaipublic.blob.core.windows.net",
    # GitHub's files
    "github.com", "api.github.com/repos/", "codeload.github.com", "raw.githubusercontent.com",
    "gist.githubusercontent.com", "media.githubusercontent.com", "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
    # torchvision's data sets
    "ossci-datasets.s3.amazonaws.com", "ml-inat-competition-datasets.s3.amazonaws.com",
    "s3.amazonaws.com/fast-ai-imageclas/", "s3.amazonaws.com/kinetics/",
    "s3.eu-central-1.amazonaws.com/avg-kitti/", "www.cs.toronto.edu/~kriz/", "www.cs.toronto.edu/~nitish/",
    "cave.cs.toronto.edu/kriz/", "www.robots.ox.ac.uk/~vgg/", "thor.robots.ox.ac.uk", "data.caltech.edu",
    "ufldl.stanford.edu", "ai.stanford.edu/~acoates/", "ai.stanford.edu/~amaas/", "cs.stanford.edu/~acoates/",
    "www.csie.ntu.edu.tw/~cjlin/", "vision.middlebury.edu", "vis-www.cs.umass.edu", "icvl.ee.ic.ac.uk",
    "matthewalunbrown.com", "phototour.cs.washington.edu", "www2.eecs.berkeley.edu/Research/",
    "www.cs.rice.edu/~vo9/", "sid.erda.dk/public/", "data.vision.ee.ethz.ch", "biometrics.nist.gov",
    "data.csail.mit.edu", "codh.rois.ac.jp", "yann.lecun.com", "images.cocodataset.org",
    # scikit-learn's, and those of the usual courses. seaborn's are on GitHub.
    "archive.ics.uci.edu", "openml.org", "www.openml.org", "api.openml.org", "data.openml.org",
    "ndownloader.figshare.com", "s3-eu-west-1.amazonaws.com/pfigshare-u-files/",
    "storage.googleapis.com/cvdf-datasets/", "storage.googleapis.com/tensorflow/",
    "storage.googleapis.com/download.tensorflow.org/", "d2l-data.s3-accelerate.amazonaws.com",
    "s3.amazonaws.com/fast-ai-nlp/", "s3.amazonaws.com/fast-ai-sample/", "files.grouplens.org",
    "www.gutenberg.org",
)
# fmt: on


def parse_url(text: str) -> httpx.URL:
    """The https address that stands for this one, in the one spelling that is checked, fetched and cached."""
    if len(text) > MAX_URL_CHARS:
        raise BadAddress(f"An address may have {MAX_URL_CHARS} characters.")
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, ValueError):
        raise BadAddress("That is not a web address.") from None
    if url.scheme not in ("http", "https"):
        raise BadAddress("The server fetches only addresses that begin with https:// or http://.")
    if url.userinfo:
        raise BadAddress("The server does not fetch an address with a password in it.")
    if not re.fullmatch(HOST, host) or url.port is not None:
        raise BadAddress(
            "The server fetches only from a site's name, with no port, and not from an IP address."
        )
    if ".." in re.split(r"[/\\;]", unquote(url.path)):
        raise BadAddress("The server does not fetch an address with `..` in its path.")
    return httpx.URL(scheme="https", host=host, raw_path=url.raw_path)


def host_of(url: httpx.URL) -> str:
    """In ASCII, so that one name cannot pass for another."""
    return url.raw_host.decode()


def check_listed(url: httpx.URL, sites: Collection[str]) -> None:
    if not is_listed(host_of(url), url.raw_path.decode(), sites):
        raise NotListed(host_of(url), str(url))
