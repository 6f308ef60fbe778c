"""A robot's own program, which looks at a picture itself and then runs the daemon: python robot.py PICTURE CONFIG"""

import sys
import time

from edge_app import Analyzer, Daemon, load_config, read_image

for hazard in Analyzer().hazards(read_image(sys.argv[1])):
    print(hazard.kind, hazard.box, flush=True)

with Daemon(load_config(sys.argv[2])) as daemon:
    for step in range(50):
        daemon.set_pose(x=10 + step * 0.01, y=4, yaw=0)  # from the robot's odometry
        time.sleep(0.1)
