"""Levels as text for prompts and as pictures for people."""

import inspect

import numpy as np

from ..levels.batch import Picture
from ..levels.canvas import Canvas
from . import _rules as rules
from ._layout import Layout
from ._level import ROAD_CALLS, Level
from ._perception import Agent
from ._town import ROUTE, Town, directions
from ._traffic import Traffic

_GRASS = "#DCE5D3"
_PAVEMENT = "#C9C9C4"
_ROAD = "#55595F"
_PAINT = "#F4F1EA"
_ROUTE = "#7A93A6"
_AGENT = "#D55E00"
_CAR = "#56B4E9"
_WALKER = "#8E2A78"
_GLASS = "#22262B"
_LIGHTS = {rules.NO_LIGHT: _PAINT, rules.GREEN: "#00C853", rules.YELLOW: "#FFD600", rules.RED: "#FF1744"}

_PIXELS = 420
_VIEW = 35  # metres from the middle of a picture that follows the agent to its edge
_REACH = rules.BOX + rules.ARM  # from a junction's centre to the ends of its arms
_QUARTER_TURNS = (1, 1j, -1, -1j)


def as_text(layout: Layout) -> str:
    """The calls that made the level. Those that add road say how long the route was until then."""
    level = Level()
    lines = []
    for name, *arguments in layout.calls:
        method = getattr(level, name)
        parameters = inspect.signature(method).parameters
        shown = ", ".join(f"{key}={_short(value)}" for key, value in zip(parameters, arguments, strict=True))
        place = f", from {level.length:.0f} m" if name in ROAD_CALLS else ""
        lines.append(f"{name}({shown}){place}")
        method(*arguments)
    seconds = layout.town.steps * rules.DT
    return "\n".join([f"A route of {level.length:.0f} m, to be driven in {seconds:.0f} s:", *lines])


def _short(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_short, value))})"
    return f"{value:.1f}" if isinstance(value, float) else repr(value)


def town_map(layout: Layout) -> Picture:
    """The whole level, with everybody where they first appear."""
    town = layout.town
    points = np.concatenate([town.paths[ROUTE][: int(town.length) + 1], *town.paths[2:]])
    low = complex(points.real.min(), points.imag.min())
    high = complex(points.real.max(), points.imag.max())
    half_side = max((high - low).real, (high - low).imag) / 2 + 10
    traffic = Traffic([town])
    traffic.present = traffic.along < traffic.end
    return _scene(town, traffic, rules.START, 1, (low + high) / 2, half_side)


def around_agent(town: Town, traffic: Traffic, agent: Agent) -> Picture:
    """The surroundings of the first row's agent, with more shown ahead of it than behind."""
    position = agent.position.item(0)
    direction = agent.direction.item(0)
    return _scene(town, traffic, position, direction, position + direction * _VIEW / 3, _VIEW)


def _scene(
    town: Town, traffic: Traffic, position: complex, direction: complex, centre: complex, half_side: float
) -> Picture:
    """The square around `centre`, with the agent at `position`."""
    canvas = Canvas(centre - half_side * (1 + 1j), centre + half_side * (1 + 1j), _PIXELS, _GRASS)
    _draw_surface(canvas, town, rules.LANE + 2, _PAVEMENT)
    _draw_surface(canvas, town, rules.LANE, _ROAD)
    _draw_markings(canvas, town)
    _draw_stop_lines(canvas, town, traffic)
    walker_radius = max(0.5, half_side / 70)  # larger than life on a map
    cars = []
    for place, way, _, walks, present in zip(*(part[0].tolist() for part in traffic.others), strict=True):
        if present and walks:
            canvas.disc(place, 1.3 * walker_radius, _PAINT)
            canvas.disc(place, walker_radius, _WALKER)
        elif present:
            cars.append((place, way))
    for place, way in reversed(cars):
        _draw_car(canvas, place, way, _CAR)
    _draw_car(canvas, position, direction, _AGENT)
    return canvas.picture()


def _draw_car(canvas: Canvas, position: complex, direction: complex, colour: str) -> None:
    canvas.box(position, direction, rules.LENGTH, rules.WIDTH, colour)
    canvas.box(position + direction * 0.8, direction, 0.7, rules.WIDTH - 0.4, _GLASS)


def _draw_stop_lines(canvas: Canvas, town: Town, traffic: Traffic) -> None:
    """Each has the colour of its light."""
    for number, junction in enumerate(town.junctions):
        route_light = traffic.colour.item(0, number)
        cross_light = rules.NO_LIGHT
        if route_light != rules.NO_LIGHT:
            cross_light = rules.GREEN if traffic.cross_green[0, number] else rules.RED
        for way, light in ((1, route_light), (-1, route_light), (1j, cross_light), (-1j, cross_light)):
            line = junction.centre - junction.direction * way * complex(rules.BOX, rules.LANE / 2)
            thickness = 0.4 if light == rules.NO_LIGHT else 1.0
            canvas.box(line, junction.direction * way, thickness, rules.LANE - 0.4, _LIGHTS[light])


def _draw_surface(canvas: Canvas, town: Town, half_width: float, colour: str) -> None:
    route = town.paths[ROUTE]
    left = 1j * directions(route)
    middle = route + left * rules.LANE / 2
    left_edge = middle + left * half_width
    right_edge = middle - left * half_width
    for start in range(0, len(route) - 1, 20):
        part = slice(start, start + 21)
        canvas.polygon([*left_edge[part], *right_edge[part][::-1]], colour)
    # A junction's outline is one rounded kerb, from the end of an arm to the end of the next, four times over.
    arc = np.exp(1j * np.linspace(1.5 * np.pi, np.pi, 9))
    corner = rules.BOX * (1 + 1j) + (rules.BOX - half_width) * arc
    kerb = np.array([_REACH + 1j * half_width, *corner, half_width + 1j * _REACH])
    outline = np.concatenate([kerb * way for way in _QUARTER_TURNS])
    for junction in town.junctions:
        canvas.polygon(junction.centre + junction.direction * outline, colour)


def _draw_markings(canvas: Canvas, town: Town) -> None:
    """The route, the dashed centre lines, and the chequered finish."""
    route = town.paths[ROUTE]
    left = 1j * directions(route)
    middle = route + left * rules.LANE / 2
    finish = int(town.length)
    canvas.line(route[: finish + 1], 0.7, _ROUTE)
    for start in range(0, len(route) - 4, 6):
        dash = middle[start : start + 4]
        if all(abs(dash[1] - junction.centre) > _REACH for junction in town.junctions):
            canvas.line(dash, 0.2, _PAINT)
    for junction in town.junctions:
        for arm in junction.direction * np.array(_QUARTER_TURNS):
            for start in range(rules.BOX, _REACH, 6):
                canvas.line(junction.centre + arm * np.array([start, start + 3]), 0.2, _PAINT)
    for square in range(8):
        for row in range(2):
            place = route[finish] + left[finish] * complex(square - 1.5, -row)
            canvas.box(place, left[finish], 1, 1, _GLASS if (square + row) % 2 else _PAINT)
