"""The node under real rclpy, with real messages over Fast DDS, in front of a real daemon. Only tf2_ros is a stand-in."""

import math
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from edge_app import Daemon, load_config
from edge_app.core.images import encode
from edge_app.daemon.pipeline import Pipeline
from tests.support import PATIENCE, ROOT, aisled, camera, need, until, write_config

HERE = Path(__file__).parent
ROS_PYTHON = Path(os.environ.get("AISLED_TEST_ROS_PYTHON", ROOT / ".venv/ros/bin/python"))


@contextmanager
def ros(folder, *arguments, stderr=None):
    environment = {
        "HOME": str(folder),
        "PYTHONPATH": str(HERE / "stand_ins"),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(HERE / "shared_memory.xml"),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_DOMAIN_ID": str(os.getpid() % 100),
    }
    command = [ROS_PYTHON, *arguments]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(PATIENCE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("topic", "pose_type", "by_tf"),
    [
        ("image", "Odometry", False),
        ("image/compressed", "PoseWithCovarianceStamped", False),
        ("image", "Odometry", True),
    ],
)
def test_frames_arrive_with_the_pose_of_their_own_moment(store, broker, monkeypatch, topic, pose_type, by_tf):
    need(ROS_PYTHON.exists(), "a Python with rclpy; see .ci/run")
    frames, see, floor = [], Pipeline.see_and_wait, store.floor()[::4, ::4]
    monkeypatch.setattr(Pipeline, "see_and_wait", lambda *arguments: frames.append(arguments[2]) or see(*arguments))
    with tempfile.TemporaryDirectory() as name:
        (script := (folder := Path(name)) / "aisled_node.py").write_text(aisled("camera", "ros-node").stdout)
        (frame := folder / "frame").write_bytes(
            floor[..., ::-1].tobytes() if topic == "image" else encode(floor, ".png")
        )
        cameras = [camera("pushed", name="robot", mount="moving")]
        config = load_config(write_config(folder, cameras, broker.url, robot_socket="robot.sock"))
        settings = {"socket": config.robot_socket, "image_topic": topic, "rate": 5}
        settings |= {} if by_tf else {"pose_topic": "where", "pose_type": pose_type}
        words = [word for key, value in settings.items() for word in ("-p", f"{key}:={value}")]
        with ros(folder, script, "--ros-args", *words) as node:
            with Daemon(config), ros(folder, HERE / "publisher.py", frame, topic, pose_type) as robot:
                until(lambda: len(frames) > 4, "frames")
                assert robot.stdout.readline().startswith("False camera robot is no moving camera with the shelf task")
        assert node.returncode == 0
    last = frames[-1]
    assert np.array_equal(last.image, floor)
    assert (last.pose.x, last.pose.y, last.pose.yaw) == pytest.approx((3, last.time.timestamp() % 1000, math.pi / 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "advice"), [("rate:=0", "above 0"), ("rate:=fast", "use a number"), ("wait:=1", "use true or false")]
)
def test_a_bad_parameter_is_refused_with_what_to_use(tmp_path, setting, advice):
    need(ROS_PYTHON.exists(), "a Python with rclpy; see .ci/run")
    with ros(tmp_path, ROOT / "edge_app/ros/node.py", "--ros-args", "-p", setting, stderr=subprocess.STDOUT) as node:
        said, _ = node.communicate(timeout=PATIENCE)
    assert node.returncode == 1 and advice in said and "Traceback" not in said
