"""A ROS 2 node that hands a camera's frames, each with the robot's pose, to the aisled daemon's socket.

It runs under ROS's own Python, from 3.10 on, and so imports nothing of aisled. docs/robots.md lists its parameters.
"""

import json
import math
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger

POSE_TYPES = {kind.__name__: kind for kind in (PoseStamped, PoseWithCovarianceStamped, Odometry)}
FRESH_S = 1.0
"""A frame gets a pose from within this time of it, or none."""
MOST_POSES = 1000
"""Ten seconds of odometry at 100 Hz, for a frame that had to wait."""
POSE_WAIT_S = 0.2
"""The pose of a frame's moment is often published just after the frame."""
ANSWER_S = 120
"""The longest wait for the daemon, which may be summing up a pass."""
WARN_EVERY_S = 10
KINDS = {str: "text", float: "a number", bool: "true or false"}


def seconds_of(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def flat_pose(position: Any, turn: Any, frame: str) -> dict[str, Any]:
    """A position and a quaternion, as a place on the floor and a heading."""
    yaw = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), 1 - 2 * (turn.y**2 + turn.z**2))
    return {"x": position.x, "y": position.y, "yaw": yaw, "frame": frame or "map"}


class TopicPoses:
    """The poses of one topic, between which that of a frame is interpolated."""

    def __init__(self, node: Node, topic: str, kind: str):
        if kind not in POSE_TYPES:
            raise SystemExit(f"pose_type is {kind!r}; use one of {', '.join(POSE_TYPES)}")
        self._recent: deque[tuple[float, dict[str, Any]]] = deque(maxlen=MOST_POSES)
        self._arrived = threading.Condition()
        node.create_subscription(POSE_TYPES[kind], topic, self._take, any_publisher(depth=50))

    def _take(self, message: Any) -> None:
        pose = getattr(message.pose, "pose", message.pose)  # two of the types wrap it with its covariance
        flat = flat_pose(pose.position, pose.orientation, message.header.frame_id)
        with self._arrived:
            self._recent.append((seconds_of(message.header.stamp), flat))
            self._arrived.notify()

    def at(self, stamp: Any) -> dict[str, Any] | None:
        moment = seconds_of(stamp)
        with self._arrived:
            self._arrived.wait_for(lambda: self._recent and self._recent[-1][0] >= moment, POSE_WAIT_S)
            near = [(when, pose) for when, pose in self._recent if abs(when - moment) <= FRESH_S]
        earlier, later = [one for one in near if one[0] <= moment], [one for one in near if one[0] > moment]
        if not (earlier and later):
            return (earlier[-1:] + later[:1])[0][1] if near else None
        (start, first), (end, second) = earlier[-1], later[0]
        change = {key: second[key] - first[key] for key in ("x", "y", "yaw")}
        change["yaw"] = math.remainder(change["yaw"], math.tau)
        return first | {key: first[key] + step * (moment - start) / (end - start) for key, step in change.items()}


class TfPoses:
    """The robot's place on the map, by TF."""

    def __init__(self, node: Node, map_frame: str, robot_frame: str):
        import tf2_ros  # only here, since a robot that publishes its pose need not have it

        self._buffer, self._fault = tf2_ros.Buffer(), tf2_ros.TransformException
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._frames = map_frame, robot_frame

    def at(self, stamp: Any) -> dict[str, Any] | None:
        with suppress(self._fault):
            found = self._buffer.lookup_transform(*self._frames, Time.from_msg(stamp), Duration(seconds=POSE_WAIT_S))
            return flat_pose(found.transform.translation, found.transform.rotation, self._frames[0])
        return None


def any_publisher(depth: int) -> QoSProfile:
    """A best-effort subscription hears reliable publishers too, and a reliable one hears only those."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Connection:
    """To the daemon. It is made again after any fault, so either side may start or restart first."""

    def __init__(self, path: str):
        self._path, self._lock = path, threading.Lock()
        self._socket: socket.socket | None = None

    def ask(self, request: dict[str, Any], data: Any = b"") -> str | None:
        """What went wrong, if anything did."""
        with self._lock:
            try:
                reply = self._exchange(json.dumps(request).encode() + b"\n", data)
            except (OSError, ValueError) as fault:
                reply = {"error": f"the aisled daemon does not answer at {self._path} ({fault})"}
            if "error" in reply and self._socket:
                self._socket.close()
                self._socket = None
            return reply.get("error")

    def _exchange(self, line: bytes, data: Any) -> dict[str, str]:
        if not self._socket:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(ANSWER_S)
            self._socket.connect(self._path)
        with suppress(BrokenPipeError):  # it has refused the line, and its reply says why
            self._socket.sendall(line)
            self._socket.sendall(data)
        with self._socket.makefile("rb") as replies:
            return dict(json.loads(replies.readline()))


class AisledNode(Node):
    """Keeps only the newest frame, and sends it when the daemon has finished with the last."""

    def __init__(self) -> None:
        super().__init__("aisled")
        self._camera, self._wait = self._setting("camera", "robot"), self._setting("wait", True)
        if not (rate := self._setting("rate", 4.0)) > 0:
            raise SystemExit(f"rate is {rate}; use a number of frames a second above 0")
        self._period_s = 1 / rate
        self._daemon = Connection(self._setting("socket", "/run/aisled/robot.sock"))
        pose_topic, pose_type = self._setting("pose_topic", ""), self._setting("pose_type", "PoseStamped")
        frames = self._setting("map_frame", "map"), self._setting("robot_frame", "base_link")
        self._poses = TopicPoses(self, pose_topic, pose_type) if pose_topic else TfPoses(self, *frames)
        self._newest: deque[Any] = deque(maxlen=1)
        self._arrived = threading.Event()
        topic = self._setting("image_topic", "image")
        kind = CompressedImage if self._setting("compressed", topic.endswith("/compressed")) else Image
        self.create_subscription(kind, topic, self._take, any_publisher(depth=1))
        self.create_service(Trigger, "~/start_pass", lambda _, response: self._command("start_pass", response))
        self.create_service(Trigger, "~/end_pass", lambda _, response: self._command("end_pass", response))
        threading.Thread(target=self._send_frames, daemon=True).start()

    def _setting(self, name: str, default: Any) -> Any:
        """ROS types a value by its spelling, so `rate:=2` and `camera:=1` both come as integers."""
        value, kind = (
            self.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True)).value,
            type(default),
        )
        if type(value) is not kind and (type(value) is not int or kind is bool):
            raise SystemExit(f"{name} is {value!r}; use {KINDS[kind]}")
        return kind(value)

    def _take(self, message: Any) -> None:
        self._newest.append(message)
        self._arrived.set()

    def _command(self, name: str, response: Any) -> Any:
        fault = self._daemon.ask({"command": name, "camera": self._camera})
        response.success, response.message = not fault, fault or ""
        return response

    def _send_frames(self) -> None:
        while self._arrived.wait():
            self._arrived.clear()
            next_due = time.monotonic() + self._period_s
            if self._newest:
                self._send(self._newest.pop())
                time.sleep(max(next_due - time.monotonic(), 0))

    def _send(self, message: Any) -> None:
        if not (pose := self._poses.at(message.header.stamp)):
            self.get_logger().warning("frames go without a pose", throttle_duration_sec=WARN_EVERY_S)
        header = {"camera": self._camera, "length": len(message.data), "wait": self._wait}
        header |= {"time": seconds_of(message.header.stamp), "pose": pose}
        if isinstance(message, Image):
            header["raw"] = {key: getattr(message, key) for key in ("encoding", "width", "height", "step")}
        if fault := self._daemon.ask(header, message.data):
            self.get_logger().error(fault, throttle_duration_sec=WARN_EVERY_S)


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(AisledNode())


if __name__ == "__main__":
    main()
