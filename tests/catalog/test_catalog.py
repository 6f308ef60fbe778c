import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_app import AisledError
from edge_app.catalog.build import BrokenPictures, build_catalog
from edge_app.catalog.cutout import cut_out
from edge_app.catalog.embed import unit
from edge_app.catalog.index import Index
from edge_app.catalog.library import Library
from edge_app.catalog.references import Reference
from edge_app.catalog.sources import read_sources
from edge_app.catalog.store import Item
from edge_app.render.sample_store import gtin_of
from tests.support import aisled, json_lines


@pytest.fixture
def folder(tmp_path, catalog_csv):
    shutil.copytree(catalog_csv.parent / "references", tmp_path / "references")
    return tmp_path


def sources(folder, text):
    (folder / "list.csv").write_text(text)
    return read_sources(folder / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        "sku,name,gtin,image\n007,Crème,036000291452,references/1001.png\n",
        "\ufeffsep=;\r\n SKU ; Name ;GTIN;Image\r\n;;;\r\n007;Cre\u0300me;36000291452;references\\1001.png\r\n\r\n",
        "Our products, March\n\nsku\tname\tgtin\timage\t\n007 \tCrème\t0 36000 29145 2\treferences/1001.png\t\n",
    ],
)
def test_a_csv_as_people_save_it(folder, text):
    (source,) = sources(folder, text)
    assert (source.item, source.image) == (
        Item("007", "Crème", None, ("0036000291452",)),
        folder / "references/1001.png",
    )


def test_every_bad_row_is_named_at_once(folder):
    rows = [
        "1,4.00638E+12,references/1001.png",
        "2,4006381333932,references/1001.png",
        "3,,gone.png",
        ",,references/1001.png",
    ]
    with pytest.raises(AisledError, match=r"(?s)line 2: a spreadsheet.*line 3: .*check digit.*line 5: the sku"):
        sources(folder, "\n".join(["sku,gtin,image", *rows]))


def test_a_build_goes_on_past_a_broken_picture_and_embeds_each_one_once(
    folder, catalog, catalog_csv, embedder, monkeypatch
):
    shutil.copy(catalog_csv, folder)
    listed, output, good = read_sources(folder), folder / "a.catalog", (folder / "references/1005.png").read_bytes()
    build_catalog(listed[:2], output, embedder)
    calls, describe = [], embedder.describe_reference
    monkeypatch.setattr(embedder, "describe_reference", lambda cutout: calls.append(1) or describe(cutout))
    (folder / "references/1005.png").write_text("broken")
    with pytest.raises(BrokenPictures, match="line 6"):
        build_catalog(listed, output, embedder)
    assert [sku for sku, one in Library(embedder, output).products.items() if not one.pictures] == ["1005"]
    (folder / "references/1005.png").write_bytes(good)
    build_catalog(listed[::-1], output, embedder)
    assert len(calls) == 10 and output.read_bytes() == catalog.read_bytes()


def test_a_build_never_replaces_another_kind_of_file(folder, catalog_csv, embedder):
    with pytest.raises(AisledError, match="no catalogue"):
        build_catalog(read_sources(catalog_csv), shutil.copy(catalog_csv, folder) and folder / "catalog.csv", embedder)
    assert (folder / "catalog.csv").read_bytes() == catalog_csv.read_bytes()


@pytest.mark.parametrize("name", [".", "references"])
def test_a_folder_is_refused_as_the_output(folder, catalog_csv, embedder, monkeypatch, name):
    monkeypatch.chdir(folder)
    with pytest.raises(AisledError, match="is a folder, and a catalogue is one file"):
        build_catalog(read_sources(catalog_csv), Path(name), embedder)


def test_a_build_names_the_damaged_catalogue_and_works_once_it_is_moved(tmp_path, catalog, catalog_csv, embedder):
    with closing(sqlite3.connect(catalog)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'descriptions'").fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    content = bytearray(catalog.read_bytes())
    content[(page - 1) * size : page * size] = bytes(size)
    (output := tmp_path / "a.catalog").write_bytes(content)
    with pytest.raises(AisledError, match=r"a\.catalog is damaged.*move the file away"):
        build_catalog(read_sources(catalog_csv), output, embedder)
    output.rename(tmp_path / "damaged")
    build_catalog(read_sources(catalog_csv), output, embedder)
    assert output.read_bytes() == catalog.read_bytes()


def test_a_build_names_the_products_that_it_drops(tmp_path, catalog, catalog_csv, embedder):
    shutil.copy(catalog, output := tmp_path / "a.catalog")
    build_catalog(read_sources(catalog_csv)[2:], output, embedder, tell=(told := []).append)
    assert told == ["Dropped, since they are not in the list: 2, such as 1001, 1002"]


def test_a_folders_list_is_found_in_any_letter_case(folder):
    (folder / "Catalog.CSV").write_text("sku,image\ntea,references/1001.png\n")
    assert [source.item.sku for source in read_sources(folder)] == ["tea"]


def test_a_catalogue_that_cannot_be_reached_is_explained(tmp_path, embedder):
    # Root may enter any folder, but a name that is too long fails in the same call.
    with pytest.raises(AisledError, match=r"cannot be reached \(File name too long\)"):
        Library(embedder, tmp_path / ("a" * 300), tmp_path / "added.catalog")


def test_a_library_tries_again_when_the_files_rights_are_mended(tmp_path, catalog, embedder):
    shutil.copy(catalog, own := tmp_path / "a.catalog")
    library = Library(embedder, own, tmp_path / "added.catalog")
    changed_at = own.stat().st_ctime_ns
    while own.stat().st_ctime_ns == changed_at:  # a file system's clock moves in steps
        own.chmod(0o640)
    library.reload()
    assert library.version == 2


def test_adding_another_products_gtin_is_pointed_out(folder, catalog):
    shutil.copy(catalog, own := folder / "a.catalog")
    added = aisled("catalog", "add", own, "new", folder / "references/1002.png", "--gtin", gtin_of(0), "--no-expert")
    assert added.stderr == f"The GTIN {gtin_of(0)} is listed for 1001 and new, so it names none of them\n"


def test_another_embedders_vectors_are_made_again_and_a_newer_format_is_refused(tmp_path, catalog, embedder):
    shutil.copy(catalog, copy := tmp_path / "old.catalog")
    with closing(sqlite3.connect(copy, isolation_level=None)) as db:
        db.execute("UPDATE descriptions SET embedder = 'another', vector = x'0000' WHERE rowid % 2")
        fresh, rebuilt = (Library(embedder, path).index().references for path in (catalog, copy))
        assert [one.vector for one in fresh] == [one.vector for one in rebuilt]
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(AisledError, match="upgrade aisled"):
        Library(embedder, copy)


def test_the_commands(folder):
    aisled("catalog", "build", folder / "references", "--output", path := folder / "a.catalog")
    aisled(
        "catalog", "add", path, "twin", folder / "references/1001.png", folder / "references/1002.png", "--name", "Twin"
    )
    assert "nothing was removed" in aisled("catalog", "remove", path, "1003", "absent", ok=False).stderr
    aisled("catalog", "remove", path, "1002")
    listed = {row["sku"]: row["references"] for row in json_lines(aisled("catalog", "list", "--json", path))}
    assert (len(listed), listed["twin"], listed["1003"]) == (12, 2, 1)
    assert aisled("catalog", "check", path).stdout.splitlines()[1].split() == ["1.00", "1001", "twin", "Twin"]


def test_a_white_panel_stays_part_of_the_pack():
    studio = np.full((400, 400, 3), 255, np.uint8)
    studio[100:300, 150:250] = (30, 30, 200)
    studio[170:230, 160:240] = 255
    cutout = cut_out(studio)
    assert abs(cutout.shape[0] / cutout.shape[1] - 2) < 0.1 and cutout[5:-5, 5:-5, 3].min() == 255


def test_the_index_matches_exact_search_follows_changes_and_survives_a_bad_cache(tmp_path):
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(1500, 32))).astype(np.float16)
    references = [Reference(Item(str(number)), "", vector.tobytes(), b"") for number, vector in enumerate(vectors)]
    queries = unit(rng.normal(size=(50, 32))).astype(np.float32)
    exact = np.argsort(-queries @ vectors.T.astype(np.float32))[:, :5]
    for damaged in (False, True, False):
        index = Index(references, tmp_path / "a.catalog")
        assert np.mean(index.search(queries, 5)[0] == exact) > 0.99
        (cache,) = tmp_path.iterdir()
        cache.write_bytes(cache.read_bytes()[: 999 if damaged else None])
    index.update([*references[:2], Reference(Item("new"), "", queries[0].astype(np.float16).tobytes(), b"")])
    assert [index.references[label].item.sku for label in index.search(queries, 5)[0][0]][::3] == ["new"]


def test_a_read_only_catalogue_from_another_embedder_still_serves_a_daemon(tmp_path, catalog, embedder, monkeypatch):
    shutil.copy(catalog, locked := tmp_path / "locked.catalog")
    monkeypatch.setattr(embedder, "name", "newer")
    monkeypatch.setattr("os.access", lambda path, _: path != locked)
    assert len(Library(embedder, locked, tmp_path / "added.catalog").index()) == 12
    assert locked.read_bytes() == catalog.read_bytes()
