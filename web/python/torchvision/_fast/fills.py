"""v2 takes a `fill` for each class of input, and one for Pillow's images is meant for ours too."""

from typing import Any

from torchvision import image


def patch(module: Any) -> None:
    own = module._get_fill

    def get_fill(fills: dict[Any, Any], kind: type) -> Any:
        return own(fills, (issubclass(kind, image.Image) and image.pillows_class()) or kind)

    module._get_fill = get_fill
