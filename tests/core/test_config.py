from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app import AisledError, load_config
from edge_app.features.config import load_site
from tests.support import ROOT

HEAD = 'store = "leeds"\ndevice = "aisle-7"\n'
CAMERA = '[[camera]]\nname = "floor"\nsource = "picamera"\ntasks = ["hazard"]\n'


def load(folder, text):
    (folder / "aisled.toml").write_text(text)
    return load_config(folder / "aisled.toml")


def test_defaults_and_paths_beside_the_file(tmp_path):
    config = load(tmp_path, "\ufeff" + HEAD + 'closed_hours = ["22:00", "06:00"]\n' + CAMERA)
    assert (config.state_dir, config.mqtt.address) == (tmp_path / "state", ("127.0.0.1", 1883, False))
    assert (config.camera[0].mount, config.camera[0].rate_of("hazard")) == ("fixed", 2)
    assert [config.is_closed(time(hour)) for hour in (23, 3, 6, 12)] == [True, True, False, False]
    assert load_site(tmp_path / "aisled.toml").store == "leeds"


@pytest.mark.parametrize(
    "table",
    [
        '[mqtt]\nurl = "mqtt://me:secret@localhost"',
        '[mqtt]\nurl = "mqtt://me:secret@[::1]"',
        '[mqtt]\nurl = "mqtt://broker.example"',
        '[mqtt]\nurl = "mqtt://me:secret@broker.example"\ntrusted_network = true',
        '[dashboard]\nhost = "0.0.0.0"\nusername = "me"\npassword = "secret"\ntrusted_network = true',
    ],
)
def test_clear_text_is_allowed_on_loopback_with_no_login_or_on_a_trusted_network(tmp_path, table):
    assert load(tmp_path, f"{HEAD}{table}\n{CAMERA}").store == "leeds"


def test_the_installed_config_loads():
    assert load_config(ROOT / "systemd/aisled.toml").camera[0].kind == "picamera"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + CAMERA + "rotaton = 90", "camera[1]: unknown key 'rotaton'; did you mean 'rotation'?"),
        (HEAD + CAMERA + 'date_order = "dmy"', "camera[1]: unknown key 'date_order'; it belongs at the top level"),
        (HEAD + "hazard_after_s = 3\n" + CAMERA, "unknown key 'hazard_after_s'; it belongs under [alerts]"),
        (HEAD + CAMERA + "[alerts]\nrotation = 90", "alerts: unknown key 'rotation'; it belongs under [[camera]]"),
        (HEAD + CAMERA.replace("[[camera]]", "[camera]"), "camera: start each one with [[camera]]"),
        (HEAD + CAMERA + 'resolution = "1280x720"', "resolution: it should be a list, in square brackets"),
        ('store = 1042\ndevice = "a"\n' + CAMERA, "store: it should be text; put it in quotes"),
        (HEAD + "closed_hours = [22, 6]\n" + CAMERA, 'write closed_hours as ["22:00", "06:00"]'),
        (HEAD + 'state_dir = "~no-such-user/state"\n' + CAMERA, "state_dir: the name after ~ is no user's"),
        # Root may enter any folder, but a name that is too long fails in the same call.
        (HEAD + f'catalog = "{"a" * 300}"\n' + CAMERA, "cannot be reached (File name too long)"),
        (HEAD + f'models = "{"a" * 300}"\n' + CAMERA, "cannot be reached (File name too long)"),
        (HEAD + CAMERA.replace("picamera", "/" + "a" * 300), "cannot be reached (File name too long)"),
        *[(HEAD + CAMERA.replace("picamera", source), "source must be") for source in ("", "0", "192.0.2.9:554")],
        (HEAD + CAMERA + "rate = nan", "camera[1].rate"),
        (HEAD, "camera: missing; add it"),
        (HEAD + CAMERA * 2, "two cameras are named 'floor'"),
        (HEAD.replace("leeds", "a/#") + CAMERA, "part of a topic"),
        (HEAD + CAMERA.replace("hazard", "shelf"), "needs `catalog`"),
        (HEAD + 'catalog = "gone"\n' + CAMERA, "gone does not exist"),
        (HEAD + CAMERA.replace("picamera", "gone.mp4"), "gone.mp4 does not exist"),
        (HEAD + CAMERA.replace("picamera", "/dev/video0") + "focus_m = 1", "only for a Pi camera"),
        (HEAD + CAMERA.replace("picamera", "rtps://admin:hunter2@127.0.0.1/"), "source must be"),
        (HEAD + '[mqtt]\nurl = "tcp://admin:hunter2@127.0.0.1"\n' + CAMERA, "mqtt://host:port"),
        (HEAD + '[mqtt]\nurl = "mqtt://127.0.0.1"\nca_file = "aisled.toml"\n' + CAMERA, "nothing would be encrypted"),
        (HEAD + '[mqtt]\npassword = "hunter2"\n' + CAMERA, "needs a username"),
        (HEAD + '[dashboard]\nhost = "0.0.0.0"\n' + CAMERA, "needs a password"),
        (HEAD + '[mqtt]\nurl = "mqtt://me:hunter2@broker.example"\n' + CAMERA, "or set trusted_network = true"),
        (HEAD + '[dashboard]\nhost = "::"\nusername = "me"\npassword = "hunter2"\n' + CAMERA, "in clear text"),
        (HEAD + '[dashboard]\npublic_url = "http://hub.example"\n' + CAMERA, "in clear text"),
        (HEAD + '[dashboard]\npublic_url = "https://me:hunter2@hub.example"\n' + CAMERA, "with no login"),
        (HEAD + '[dashboard]\ntime_zone = "../Leeds"\n' + CAMERA, "no such time zone"),
        (HEAD + CAMERA + "[[notify]]", "notify[1]: give either url or url_file"),
        (HEAD + CAMERA + '[[notify]]\nurl = "json://hunter2"\nhours = ["07:00Z", "09:00"]', "remove the offset"),
        ("store = leeds", "not valid TOML"),
    ],
)
def test_a_fault_is_one_line_that_names_it_and_no_password(tmp_path, text, message):
    with pytest.raises(AisledError) as caught:
        load(tmp_path, text)
    assert message in str(caught.value) and "\n" not in str(caught.value) and "hunter2" not in str(caught.value)


@given(
    st.sampled_from(["rate", "zones", "resolution", "mount", "geometry", "ignore"]),
    st.text('[]{}=,."1a- ', max_size=12),
)
def test_any_value_loads_or_is_explained(tmp_path_factory, key, value):
    try:
        assert load(tmp_path_factory.getbasetemp(), f"{HEAD}{CAMERA}{key} = {value}").device == "aisle-7"
    except AisledError as error:
        assert "aisled.toml" in str(error)
