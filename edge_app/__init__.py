"""aisled's device side. The names here load on first use, which keeps the command line quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_app.api import Analyzer
    from edge_app.config import load_config
    from edge_app.daemon.service import Daemon
    from edge_app.errors import AisledError
    from edge_app.findings import Barcode, Candidate, Hazard, PrintedDate, Product
    from edge_app.pictures.images import read_image

__all__ = [
    "AisledError",
    "Analyzer",
    "Barcode",
    "Candidate",
    "Daemon",
    "Hazard",
    "PrintedDate",
    "Product",
    "load_config",
    "read_image",
]
_HOMES = {
    "AisledError": "errors",
    "Analyzer": "api",
    "Daemon": "daemon.service",
    "load_config": "config",
    "read_image": "pictures.images",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"edge_app.{_HOMES.get(name, 'findings')}"), name)
