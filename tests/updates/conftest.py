import pytest

from edge_app.updates import archive, keys


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    keys.new_key(path := tmp_path_factory.mktemp("keys") / "signing.key")
    return path


@pytest.fixture(scope="session")
def trusted(key):
    return [keys.public_line(keys.load_key(key))]


@pytest.fixture(scope="session")
def packed(key, catalog):
    """Bundle 5, with a catalogue."""
    archive.pack(path := key.with_name("5.bundle"), 5, key, None, catalog)
    return path
