"""The world's measures, in metres, seconds and radians. Points and directions are complex numbers; left is positive."""

DT = 0.2  # one step

# Sizes.
LANE = 4.0  # its width; the oncoming lane's centre is this far to the left of the route
LENGTH = 4.5  # of a car
WIDTH = 1.8  # of a car
WALKER = 0.6  # the side of a pedestrian
BOX = 10  # from a junction's centre to its stop lines
ARM = 30  # from a junction's stop lines to the ends of its arms

# The agent's car.
WHEELBASE = 2.7
MAX_STEER = 0.6
THROTTLE = 3.0  # the greatest acceleration
BRAKE = 8.0  # the greatest deceleration
GRIP = 6.0  # the greatest acceleration sideways
TOP_SPEED = 15.0
SIGHT = 50  # how far it sees
SPACING = 4  # between the points of the route in an observation
NOTHING = 100.0  # the distance or time in an observation that stands for no such thing

# The start.
LEAD_IN = 15.0  # the straight that every route begins with
START = 5.0  # the agent's place on it
START_SPEED = 8.0

# The limits of a level.
MAX_LENGTH = 1000
MAX_JUNCTIONS = 8
MAX_ACTORS = 30
MAX_SECONDS = 600

# Lights. The cross road's green lies inside the route's red, with red for everybody before and after it.
YELLOW_SECONDS = 3.0
ALL_RED_BEFORE = 2.0
ALL_RED_AFTER = 4.0
NO_LIGHT, GREEN, YELLOW, RED = range(4)
TURNS = {"left": 1, "straight": 0, "right": -1}
