"""Product lists as chains export them: addresses of pictures, products with none, and the day's prices."""

import json
import shutil
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edge_app import AisledError, read_image
from edge_app.catalog import downloads, pictures
from edge_app.catalog.build import BrokenPictures, build_catalog
from edge_app.catalog.library import Library
from edge_app.catalog.prices import update_prices
from edge_app.catalog.sources import read_sources
from edge_app.catalog.store import open_catalog
from edge_app.cli.demo import free_port
from edge_app.render.sample_store import gtin_of, sku_of
from tests.support import DATA, PATIENCE, aisled, json_lines, need


class Shop(ThreadingHTTPServer):
    """`answers` holds each path's picture, a status, a place to go on to, or a list of those to give in turn."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.sent, self.closing = {}, Counter(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answers.get(self.path, 404)
        answer = answer.pop(0) if isinstance(answer, list) else answer
        status = answer if isinstance(answer, int) else 302 if isinstance(answer, str) else 200
        status = 304 if self.headers["If-None-Match"] == (tag := f'"{hash(answer)}"') else status
        self.server.sent[status] += 1
        self.send_response_only(status)
        self.send_header(*(("Location", answer) if status == 302 else ("ETag", tag)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(answer if status == 200 and answer else b"")
        if answer is None:  # it never ends
            self.server.closing.wait(PATIENCE)


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setattr(downloads, "PAUSES_S", (0, 0))
    with Shop() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def photos(catalog_csv):
    return [(catalog_csv.parent / f"references/{sku_of(index)}.png").read_bytes() for index in range(3)]


@pytest.fixture
def build(tmp_path, embedder):
    def run(*rows, header="sku,image", **options):
        (tmp_path / "list.csv").write_text("\n".join([header, *rows]))
        build_catalog(read_sources(tmp_path / "list.csv"), tmp_path / "a.catalog", embedder, **options)

    return run


def references(folder):
    with open_catalog(folder / "a.catalog") as catalog:
        return {item.sku: count for item, count in catalog.items()}


def test_pictures_are_fetched_once_and_again_only_when_they_change(tmp_path, shop, photos, build):
    shop.answers = {"/1": [503, photos[0], photos[0]], "/2": "/moved", "/moved": photos[1], "/3": photos[2]}
    rows = f"1,{shop.url}/1", f"2,{shop.url}/2|{shop.url}/3"
    build(*rows)
    assert references(tmp_path) == {"1": 1, "2": 2} and shop.sent == {200: 3, 302: 1, 503: 1}
    before = (tmp_path / "a.catalog").stat()
    shop.sent.clear()
    build(*rows)
    assert not shop.sent and (tmp_path / "a.catalog").stat().st_mtime_ns == before.st_mtime_ns
    shop.answers["/3"] = photos[1]
    build(*rows, recheck=True)
    assert references(tmp_path) == {"1": 1, "2": 1} and shop.sent == {200: 1, 302: 1, 304: 2}


def test_broken_pictures_are_listed_and_the_rest_is_built(tmp_path, shop, photos, build, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", len(photos[0]))
    (local := tmp_path / "local.png").write_bytes(photos[0])
    shop.answers = {"/ok": photos[0], "/page": b"<html>", "/huge": photos[0] + b" ", "/out": local.as_uri(), "/loop": "/loop", "/busy": 500}  # fmt: skip
    causes = {
        f"{shop.url}/page": "is not a JPEG", f"{shop.url}/huge": "is over", f"{shop.url}/out": "http or https",
        f"{shop.url}/loop": "http or https", f"{shop.url}/busy": "answered 500", local.as_uri(): "only http and https",
        shop.url.replace("//", "//kim:hunter2@") + "/gone": "answered 404", "gone.jpg": "does not exist", "http://": "check the address",
        f"http://127.0.0.1:{free_port()}/a": "could not be fetched",
    }  # fmt: skip
    with pytest.raises(BrokenPictures) as broken:
        build(f"ok,{shop.url}/ok", *(f"{number},{address}" for number, address in enumerate(causes)))
    for number, (line, cause) in enumerate(zip(str(broken.value).splitlines()[1:], causes.values(), strict=True), 3):
        assert f"line {number}: " in line and cause in line and "hunter2" not in line
    assert references(tmp_path) == {"ok": 1} | dict.fromkeys(map(str, range(len(causes))), 0)


def test_a_server_that_stalls_is_given_up_and_takes_no_reference_away(tmp_path, shop, photos, build, monkeypatch):
    shop.answers = {"/1": photos[0]}
    build(f"1,{shop.url}/1")
    for name, value in (("WHOLE_S", 0.05), ("GIVE_UP_AFTER", 1), ("PARALLEL", 1)):
        monkeypatch.setattr(downloads, name, value)
    shop.answers = {"/1": None, "/2": None}
    with pytest.raises(BrokenPictures, match=r"(?s)in time.*stopped answering"):
        build(f"1,{shop.url}/1", f"2,{shop.url}/2", recheck=True)
    assert references(tmp_path) == {"1": 1, "2": 0}


def test_an_interrupted_build_fetches_only_what_it_lacks(tmp_path, shop, photos, build, monkeypatch):
    shop.answers = {f"/{number}": photo for number, photo in enumerate(photos)}
    rows, cut = [f"{number},{shop.url}/{number}" for number in range(3)], pictures._cut
    monkeypatch.setattr(downloads, "PARALLEL", 1)
    monkeypatch.setattr(pictures, "SAVE_EVERY_S", -1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pictures, "_cut", lambda image: 1 / 0 if image == photos[2] else cut(image))
        build(*rows)
    assert not (tmp_path / "a.catalog").exists()
    build(*rows)
    assert shop.sent == {200: 4} and references(tmp_path) == {"0": 1, "1": 1, "2": 1}


def test_a_product_needs_no_picture_and_may_have_several_gtins(tmp_path, photos, build, embedder):
    (tmp_path / "Photos").mkdir()
    (tmp_path / "Photos/é.png").write_bytes(photos[0])
    rows = f"1,photos\\É.PNG,{gtin_of(0)}", f"1,,{gtin_of(1)}", f"2,,{gtin_of(2)};{gtin_of(3)}", f"3,N/A,{gtin_of(3)}"
    build(*rows, header="sku,image,ean")
    library = Library(embedder, tmp_path / "a.catalog", tmp_path / "added.catalog")
    assert [getattr(library.by_gtin.get(f"0{gtin_of(index)}"), "sku", None) for index in range(4)] == [
        "1",
        "1",
        "2",
        None,
    ]
    assert references(tmp_path) == {"1": 1, "2": 0, "3": 0} and len(library.index()) == 1
    library.remove("2")
    assert library.products.keys() == {"1", "3"}


def test_the_days_prices_touch_no_picture_and_outlast_a_list_that_has_none(tmp_path, catalog, catalog_csv, embedder):
    def prices(text):
        (tmp_path / "prices.csv").write_text(text)
        return update_prices(own, tmp_path / "prices.csv")

    def priced():
        library.reload()
        return {sku: one.item.price for sku, one in library.products.items() if one.item.price}

    unpriced = [replace(one, item=replace(one.item, price=None)) for one in read_sources(catalog_csv)]
    with open_catalog(own := shutil.copy(catalog, tmp_path / "a.catalog")) as opened:
        for source in unpriced:
            opened.set_price(source.item.sku, None)
    library = Library(embedder, own, tmp_path / "added.catalog")
    changes = prices(f"Item No;EAN;Preis\n{sku_of(0)};;1,99\n;{gtin_of(1)};1.299\nnew;;5\n")
    assert (changes.changed, changes.unknown) == (2, ["new"])
    with pytest.raises(AisledError, match="line 3"):
        prices(f"sku,price\n{sku_of(0)},2.49\n{sku_of(1)},ask\n")
    build_catalog(unpriced, own, embedder)
    assert priced() == {sku_of(0): Decimal("1.99"), sku_of(1): 1299}
    prices(f"sku,price\n{sku_of(0)},\n")
    assert priced() == {sku_of(1): 1299} and len(library.index()) == 12


def test_a_price_list_names_the_products_whose_price_it_removes(tmp_path, catalog):
    shutil.copy(catalog, own := tmp_path / "a.catalog")
    (listed := tmp_path / "prices.csv").write_text("sku,price\n1001,\n1002,N/A\n1003,5\n")
    update_prices(own, listed, tell=(told := []).append)
    assert told[-1] == "Listed with no price, so theirs is removed: 2, such as 1001, 1002"
    with pytest.raises(AisledError, match=r"prices\.csv is damaged or no catalogue"):
        update_prices(listed, own)


@pytest.mark.slow
def test_the_commands_say_which_columns_they_used_and_fail_over_a_broken_picture(tmp_path):
    (tmp_path / "list.csv").write_text(f"Ref,Barcode,Supplier,Photo\n1,{gtin_of(0)},Acme,gone.jpg\n2,{gtin_of(0)},,\n")
    command = ["catalog", "build", tmp_path / "list.csv", "--output", path := tmp_path / "a.catalog"]
    told = aisled(*command, "--column", "sku=Ref", ok=False).stderr
    assert all(words in told for words in ("gtin (Barcode)", "not used: Supplier", "for 1 and 2", "gone.jpg does not"))
    (tmp_path / "prices.csv").write_text("sku;price\n2;1.290\n")
    assert "1 of 1 prices" in aisled("catalog", "prices", path, tmp_path / "prices.csv", "--decimal", ",").stdout
    listed = json_lines(aisled("catalog", "list", path, "--json"))
    assert [(one["gtins"], one["price"]) for one in listed] == [([gtin_of(0)], None), ([gtin_of(0)], "1290")]


@pytest.mark.slow
def test_the_shared_cases_hold(tmp_path, embedder, analyzer):
    folder = DATA.parent / "cases/catalog"
    for number, line in enumerate(
        need(folder.exists() and (folder / "cases.jsonl").read_text("utf-8"), "../shared/cases").splitlines()
    ):
        expect, source, path = (case := json.loads(line))["expect"], folder / case["file"], tmp_path / str(number)
        if expect.keys() == {"message"}:
            with pytest.raises(AisledError, match=f"(?i){expect['message']}"):
                build_catalog(read_sources(source), path, embedder)
            continue
        build_catalog(read_sources(source), path, embedder)
        library = Library(embedder, path)
        assert all(library.products[sku].pictures for sku in expect.get("skus", []))
        for scan, fields in expect.get("scans", {}).items():
            (code,) = analyzer.barcodes(read_image(folder / scan))
            item = library.by_gtin.get(code.gtin.zfill(14))
            assert {key: getattr(item, key, None) for key in fields} == fields, case
