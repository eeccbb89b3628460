"""`torch.hub`, which can be imported and downloads nothing."""

from torch._refusals import missing_from, refused

_ADVICE = "a script cannot download. Add the file to the project, and read it with torch.load"

load = refused("torch.hub.load", _ADVICE)
load_state_dict_from_url = refused("torch.hub.load_state_dict_from_url", _ADVICE)
download_url_to_file = refused("torch.hub.download_url_to_file", _ADVICE)
__getattr__ = missing_from(__name__)
