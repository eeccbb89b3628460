"""`torch.package`, as far as `torch.fx` pickles a graph by it. Packages cannot be read or written."""

from torch._refusals import missing_from, refused_class
from torch.package.importer import Importer, OrderedImporter, sys_importer

PackageExporter, PackageImporter = (
    refused_class(f"torch.package.{name}", "use torch.save and torch.load")
    for name in ("PackageExporter", "PackageImporter")
)
__getattr__ = missing_from(__name__)
__all__ = ["Importer", "OrderedImporter", "sys_importer"]
