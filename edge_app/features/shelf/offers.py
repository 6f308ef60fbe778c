"""Packs that stay unknown, offered to a technician as new references."""

import uuid

import numpy as np

from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array
from edge_app.core.boxes import crop
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.images import encode, shrink
from edge_app.core.payloads import Offer
from edge_app.features.barcode.findings import Barcode
from edge_app.features.shelf.findings import Product

MOST_WAITING, MOST_REMEMBERED = 30, 500
SAME_PACK = 0.6
LEAST_SIDE = 40


class Offers:
    """The vector of each offer is remembered after its answer, so that a rejected pack is not offered again."""

    def __init__(self, book: AlertBook, embedder: str):
        self._state, self._outbox, self._table = book.state, book.outbox, f"offered {embedder}"

    def propose(self, camera: str, frame: Frame, product: Product, vector: Array, code: Barcode | None = None) -> None:
        picture = crop(frame.image, product.box)
        with self._state.lock:
            known = np.frombuffer(b"".join(self._state.tables[self._table].values()), "<f2").reshape(-1, len(vector))
            waiting = sum(topic.endswith("/image") and bool(value) for topic, value in self._outbox.retained.items())
            if min(picture.shape[:2]) < LEAST_SIDE or waiting >= MOST_WAITING or (known @ vector > SAME_PACK).any():
                return
            offer = uuid.uuid4().hex[:16]
            self._state.put(self._table, offer, vector.astype("<f2").tobytes())
            self._state.keep_newest(self._table, MOST_REMEMBERED)
            candidates = [candidate.sku for candidate in product.candidates]
            payload = Offer(offer=offer, camera=camera, time=frame.time, box=product.box, candidates=candidates)
            if code:
                payload.gtin, payload.sku = code.gtin, code.sku
            self._outbox.retain(f"offers/{offer}/image", encode(shrink(picture, 256), quality=92))
            self._outbox.retain(f"offers/{offer}", payload.encode())

    def picture(self, offer: str) -> bytes:
        if not (picture := self._outbox.retained.get(f"offers/{offer}/image")):
            raise AisledError(f"no offer {offer!r} is waiting; it may have been answered already")
        return picture

    def withdraw(self, offer: str) -> None:
        self.picture(offer)
        for topic in (f"offers/{offer}", f"offers/{offer}/image"):
            self._outbox.retain(topic, b"")
