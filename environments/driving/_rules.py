"""The world's measures, in metres, seconds and radians. Points and directions are complex numbers; left is positive."""

DT = 0.2
LANE = 4.0  # its width; the oncoming lane's centre is this far to the left of the route
LENGTH, WIDTH, WALKER = 4.5, 1.8, 0.6  # of a car, and of a pedestrian
WHEELBASE, MAX_STEER, THROTTLE, BRAKE, GRIP, TOP_SPEED = 2.7, 0.6, 3.0, 8.0, 6.0, 15.0
LEAD_IN, START, START_SPEED = 15.0, 5.0, 8.0  # the straight that every route begins with, and the agent on it
BOX, ARM = 10, 30  # from a junction's centre to its stop lines, and from those to the ends of its arms
YELLOW_SECONDS, ALL_RED = 3.0, (2.0, 4.0)  # the cross road's green begins and ends this far inside the route's red
SIGHT, NOTHING = 50, 100.0  # how far the car sees, and the distance or time that stands for no such thing
MAX_LENGTH, MAX_JUNCTIONS, MAX_ACTORS = 1000, 8, 30

NO_LIGHT, GREEN, YELLOW, RED = range(4)
TURNS = {"left": 1, "straight": 0, "right": -1}
