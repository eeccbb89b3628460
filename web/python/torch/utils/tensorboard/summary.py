"""Summaries that a logger builds by itself, and gives to `SummaryWriter._get_file_writer().add_summary`."""

from typing import Any

from torch._refusals import missing_from
from torch.utils.tensorboard import _summaries

__getattr__ = missing_from(__name__)


def hparams(
    hparam_dict: dict[str, Any], metric_dict: dict[str, Any], hparam_domain_discrete: Any = None
) -> tuple[bytes, ...]:
    return tuple(_summaries.hparams(hparam_dict, metric_dict, hparam_domain_discrete or {}))
