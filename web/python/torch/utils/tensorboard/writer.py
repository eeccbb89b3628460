"""`SummaryWriter`. Each summary is appended to its file as soon as its value is known."""

import os
import platform
import time
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch.utils.tensorboard import _summaries
from torch.utils.tensorboard._records import EventFile

from torchyard_client import scalars
from torchyard_client.core.creation import frombuffer
from torchyard_client.stage.pending import pending, when_known
from torchyard_client.transport.errors import notice


def _not_written(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> None:
        notice(f"SummaryWriter.{name} is not available, so it writes nothing.")

    method.__name__ = name
    return method


def _moment(global_step: Any, walltime: float | None) -> tuple[float, int]:
    return time.time() if walltime is None else float(walltime), 0 if global_step is None else int(
        global_step
    )


class SummaryWriter:
    """Writes event files for TensorBoard. `max_queue` and `flush_secs` change nothing."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        run = f"{time.strftime('%b%d_%H-%M-%S')}_{platform.node()}{comment}"
        self.log_dir = log_dir or os.path.join("runs", run)
        self.max_queue, self.flush_secs, self.filename_suffix = max_queue, flush_secs, filename_suffix
        self._files: dict[str, EventFile] = {}
        file = self._file()
        if purge_step is not None:
            file.add_restart(purge_step)

    def _file(self, subfolder: str = "") -> EventFile:
        if subfolder not in self._files:
            self._files[subfolder] = EventFile(f"{os.fspath(self.log_dir)}/{subfolder}", self.filename_suffix)
        return self._files[subfolder]

    def _add(self, summary: bytes, global_step: Any, walltime: float | None, subfolder: str = "") -> None:
        file, moment = self._file(subfolder), _moment(global_step, walltime)
        # TensorBoard can take a step that goes backwards for a restart, so nothing overtakes a scalar.
        pending.add(None, lambda: file.add_summary(*moment, summary))

    def _add_scalar(
        self, subfolder: str, tag: str, value: Any, moment: tuple[float, int], style: tuple[bool, bool]
    ) -> None:
        if not isinstance(tag, str):
            raise TypeError(f"A tag is a str, not {type(tag).__name__}")
        file, run = self._file(subfolder), os.path.normpath(f"{os.fspath(self.log_dir)}/{subfolder}")

        def write(number: float) -> None:
            file.add_summary(*moment, _summaries.scalar(tag, number, *style))
            scalars.announce(scalars.Scalar(run, tag, moment[1], number, moment[0]))

        when_known(value, write)

    def _get_file_writer(self) -> SimpleNamespace:
        def add_summary(summary: bytes, global_step: Any = None, walltime: float | None = None) -> None:
            self._add(summary, global_step, walltime)

        return SimpleNamespace(add_summary=add_summary)

    def get_logdir(self) -> str | os.PathLike[str]:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """A tensor's value is taken as it is now, but without waiting for the engine."""
        self._add_scalar("", tag, scalar_value, _moment(global_step, walltime), (new_style, double_precision))

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: dict[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        moment = _moment(global_step, walltime)
        for tag, value in tag_scalar_dict.items():
            self._add_scalar(f"{main_tag.replace('/', '_')}_{tag}", main_tag, value, moment, (False, False))

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: dict[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: Any = None,
    ) -> None:
        if not (isinstance(hparam_dict, dict) and isinstance(metric_dict, dict)):
            raise TypeError("hparam_dict and metric_dict should be dictionary.")
        subfolder = run_name or str(time.time())
        for summary in _summaries.hparams(hparam_dict, metric_dict, hparam_domain_discrete or {}):
            self._add(summary, global_step, None, subfolder)
        for tag, value in metric_dict.items():
            self._add_scalar(subfolder, tag, value, _moment(global_step, None), (False, False))

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        self._add(_summaries.histogram(tag, values, bins, max_bins), global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: float,
        max: float,
        num: int,
        sum: float,
        sum_squares: float,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        if len(bucket_limits) != len(bucket_counts):
            raise ValueError("len(bucket_limits) != len(bucket_counts), see the document.")
        summary = _summaries.raw_histogram(
            tag, (min, max, num, sum, sum_squares), bucket_limits, bucket_counts
        )
        self._add(summary, global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        self._add(_summaries.image(tag, img_tensor, dataformats), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Any = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            own_canvas, canvas = each.canvas, FigureCanvasAgg(each)
            pixels, (width, height) = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
            each.set_canvas(own_canvas)
            pictures.append(frombuffer(pixels, dtype=torch.uint8).view(height, width, 4)[..., :3])
            if close:
                pyplot.close(each)
        self.add_images(tag, torch.stack(pictures), global_step, walltime, "NHWC")

    def add_text(
        self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None
    ) -> None:
        self._add(_summaries.prose(tag, text_string), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Any = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        self._add(_summaries.audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        self._add(
            _summaries.pr_curve(tag, labels, predictions, num_thresholds, weights), global_step, walltime
        )

    add_graph = _not_written("add_graph")
    add_onnx_graph = _not_written("add_onnx_graph")
    add_embedding = _not_written("add_embedding")
    add_video = _not_written("add_video")
    add_mesh = _not_written("add_mesh")
    add_tensor = _not_written("add_tensor")
    add_image_with_boxes = _not_written("add_image_with_boxes")
    add_pr_curve_raw = _not_written("add_pr_curve_raw")
    add_custom_scalars = _not_written("add_custom_scalars")

    def flush(self) -> None:
        """Wait for the scalars that the engine still owes, and write them."""
        pending.settle()

    def close(self) -> None:
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
