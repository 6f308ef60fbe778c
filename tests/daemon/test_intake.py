import base64
import json
import socket
import stat
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app import AisledError, Daemon, load_config
from edge_app.cameras.raw import ENCODINGS, RawLayout
from edge_app.core.images import encode
from edge_app.daemon.robot_socket import RobotSocket
from edge_app.daemon.workers import MOST_PUSHED_FRAMES
from edge_app.features.hazard.moving_tracker import MovingFloorTracker
from edge_app.render.sample_store import SPILL_BOX
from tests.support import PREFIX, Mosquitto, Subscriber, camera, until, write_config


class Robot:
    """A running daemon with one pushed camera, and the frames that reach its tracker."""

    def __init__(self, daemon, heard, path):
        self.daemon, self.heard, self.path, self.frames = daemon, heard, path, []
        self.may_go_on = threading.Event()

    @contextmanager
    def connect(self):
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.connect(str(self.path))

            def ask(header, data=b""):
                connection.sendall(
                    (header if isinstance(header, bytes) else json.dumps(header).encode() + b"\n") + data
                )
                return json.loads(replies.readline())

            yield ask


@pytest.fixture(scope="module")
def running():
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(folder := Path(name)) as broker,
        pytest.MonkeyPatch.context() as patch,
    ):
        cameras = [camera("pushed", name="front", mount="moving")]
        config = load_config(write_config(folder, cameras, broker.url, robot_socket="robot.sock"))
        update = MovingFloorTracker.update

        def noted(tracker, scene):
            robot.may_go_on.wait()
            update(tracker, scene)
            robot.frames.append(scene.frame)

        patch.setattr(MovingFloorTracker, "update", noted)
        with Subscriber(broker.port) as heard, Daemon(config) as daemon:
            heard.status("online")
            yield (robot := Robot(daemon, heard, folder / "robot.sock"))


@pytest.fixture
def robot(running):
    running.frames.clear()
    running.may_go_on.set()
    return running


@pytest.fixture
def floor(store):
    """Never the same twice, as from a real sensor."""
    clean, rng = store.floor()[::2, ::2], np.random.default_rng(time.monotonic_ns())
    return lambda image=clean: cv2.add(image, rng.integers(0, 3, image.shape, np.uint8))


def test_every_frame_is_analysed_with_its_own_pose_and_time_before_the_call_returns(robot, store, floor):
    buffer, start = floor(store.floor(SPILL_BOX)), datetime(2027, 3, 1, tzinfo=UTC).timestamp()
    robot.daemon.set_pose(99, 99, 0)
    for step in range(6):
        assert robot.daemon.add_frame("front", buffer, pose=(10 + step / 100, 4, 0), time=start + step)
        assert len(robot.frames) == step + 1
        buffer[:] = floor(buffer)
    assert [frame.time.timestamp() - start for frame in robot.frames] == list(range(6))
    assert not np.array_equal(robot.frames[0].image, buffer)
    event = robot.heard.event("hazard", state="open")
    assert event["time"].startswith("2027-03-01") and 10 <= event["pose"]["x"] < 10.1


def test_without_waiting_a_busy_daemon_keeps_only_the_newest_frame(robot, floor):
    robot.may_go_on.clear()
    for step in range(20):
        robot.daemon.add_frame("front", floor(), pose=(step, 0, 0), wait=False)
    assert not robot.frames
    robot.may_go_on.set()
    until(lambda: robot.frames)
    robot.daemon.add_frame("front", floor(), pose=(20, 0, 0))
    assert len(robot.frames) <= 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"camera": "back"}, "those that have: front"),
        ({"image": np.zeros((10, 900, 3), np.uint8)}, "900x10"),
        ({"image": np.broadcast_to(np.uint8(0), (5000, 5000, 3))}, "20 megapixels"),
        ({"image": encode(np.zeros((5000, 5000), np.uint8), ".png")}, "20 megapixels"),
        ({"image": b"not a picture"}, "is not a JPEG"),
        ({"image": np.zeros((99, 99, 3))}, "uint8"),
        ({"pose": (1, float("nan"), 0)}, "pose.y"),
        ({"pose": (1, 2)}, "x, y and yaw"),
        ({"pose": (1, 2, 0, 0, 0, 0, 1)}, "x, y and yaw"),
        ({"pose": 3}, "x, y and yaw"),
        ({"time": datetime(2027, 1, 1)}, "timezone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_with_its_cause(robot, floor, arguments, cause):
    with pytest.raises(AisledError, match=cause):
        robot.daemon.add_frame(**{"camera": "front", "image": floor()} | arguments)


def test_a_lost_pose_is_refused_with_its_cause(robot):
    with pytest.raises(AisledError, match=r"pose\.x.*finite"):
        robot.daemon.set_pose(float("nan"), 0, 0)


def test_python_may_give_buffers_dates_and_numpy_numbers(robot, floor):
    first, second, taken = floor(), floor(), datetime(2027, 1, 10, 6, tzinfo=UTC)
    assert robot.daemon.add_frame("front", bytearray(encode(first, ".png")))
    pose = {"x": np.float32(1.5), "y": 2, "yaw": 0}
    assert robot.daemon.command("add_frame", camera="front", image=encode(second, ".png"), time=taken, pose=pose)[
        "used"
    ]
    assert np.array_equal([frame.image for frame in robot.frames], [first, second])
    assert (robot.frames[1].time, robot.frames[1].pose.x) == (taken, 1.5)
    with pytest.raises(AisledError, match="cannot be a set"):
        robot.daemon.command("end_pass", camera={"front"})


def test_a_dead_daemons_socket_is_taken_over_and_a_running_ones_is_not(robot):
    with pytest.raises(AisledError, match="already in use"):
        RobotSocket(robot.path, None, None)
    with robot.connect() as ask:
        assert "no alert" in ask({"command": "resolve", "alert": "a"})["error"]
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(left := robot.path.with_name("left.sock")))
    RobotSocket(left, None, None).close()
    assert not left.exists()


def test_the_socket_takes_files_raw_frames_and_commands(robot, floor):
    image, pose = floor(), {"x": 1, "y": 2, "yaw": 3}
    padded = np.pad(image[..., ::-1].reshape(240, -1), ((0, 0), (0, 8))).tobytes()
    raw = {"encoding": "rgb8", "width": 320, "height": 240, "step": 968}
    with robot.connect() as ask:
        assert ask({"camera": "front", "length": len(padded), "raw": raw, "pose": pose}, padded) == {
            "ok": True,
            "used": True,
        }
        assert "is not a JPEG" in ask({"camera": "front", "length": 4}, b"junk")["error"]
        assert ask({"camera": "front", "length": len(png := encode(floor(), ".png")), "time": 12.5}, png)["ok"]
        assert "no alert" in ask({"command": "resolve", "alert": "a"})["error"]
    first, second = robot.frames
    assert np.array_equal(first.image, image) and first.pose.yaw == 3 and second.time.year > 2025
    assert stat.S_IMODE(robot.path.stat().st_mode) == 0o660


@pytest.mark.parametrize(
    ("header", "cause"),
    [({"camera": "front", "length": 10**9}, "length"), (b"[" * 4096, "line of JSON"), (b"\xff\xd8\n", "line of JSON")],
    ids=["huge", "nested", "binary"],
)
def test_the_socket_refuses_before_it_reads_on(robot, header, cause):
    with robot.connect() as ask:
        assert cause in ask(header)["error"]


def test_over_mqtt_frames_that_come_too_fast_are_refused_and_the_rest_are_all_analysed(robot, floor):
    robot.may_go_on.clear()
    for step in range(12):
        request = {"id": step, "camera": "front", "image": base64.b64encode(encode(floor())).decode()}
        robot.heard.client.publish(
            PREFIX + "commands/add_frame", json.dumps(request | {"pose": {"x": step, "y": 0, "yaw": 0}}), 1
        )
    until(lambda: any(one["id"] == 11 for one in robot.heard.json("replies/add_frame")))
    robot.may_go_on.set()
    until(lambda: len(robot.heard.json("replies/add_frame")) == 12)
    taken = [one["id"] for one in robot.heard.json("replies/add_frame") if one["ok"]]
    assert MOST_PUSHED_FRAMES <= len(taken) <= MOST_PUSHED_FRAMES + 1
    assert [frame.pose.x for frame in robot.frames] == taken


def test_a_robot_that_only_reads_shelves_may_send_nothing_between_passes(rig):
    for task, alerts in (("shelf", 0), ("hazard", 1)):
        resting = rig(task, mount="moving")
        resting.camera.source = "pushed"
        resting.restart()
        assert len(resting.show(None, 100)) == alerts and resting.status.state == "stalled"


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_frame_keeps_its_colour(pattern):
    mosaic = np.tile(np.uint8([{"b": 10, "g": 100, "r": 200}[letter] for letter in pattern]).reshape(2, 2), (4, 4))
    layout = RawLayout(encoding=f"bayer_{pattern}8", width=8, height=8)
    assert layout.pixels(mosaic.tobytes())[4, 4].tolist() == [10, 100, 200]


@given(
    st.sampled_from([*ENCODINGS, "32FC1"]), st.integers(2, 9), st.integers(2, 9), st.integers(-2, 40), st.integers(0, 1)
)
def test_any_layout_gives_a_frame_of_its_size_or_a_clear_refusal(encoding, width, height, step, extra):
    layout = RawLayout(encoding=encoding, width=width, height=height, step=step)
    try:
        assert layout.pixels(bytes(max(step, 0) * height + extra)).shape == (height, width, 3)
    except AisledError as error:
        assert encoding in str(error)
