from edge_app.cameras.poses import Poses
from edge_app.core.payloads import Pose


def test_an_old_pose_is_no_pose():
    poses = Poses()
    poses.add(pose := Pose(x=1, y=2, yaw=0), 100)
    assert (poses.at(100.5), poses.at(103)) == (pose, None)
