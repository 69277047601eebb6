"""Levels as text for prompts and as pictures for people."""

import inspect

import numpy as np

from ..levels.batch import Picture
from ..levels.canvas import Canvas
from . import _rules as rules
from ._layout import ROUTE, Layout, Town, directions, town_of
from ._level import Level
from ._perception import Agent
from ._traffic import Traffic

_GRASS, _PAVEMENT, _ROAD, _PAINT = "#DCE5D3", "#C9C9C4", "#55595F", "#F4F1EA"
_ROUTE, _AGENT, _CAR, _WALKER, _GLASS = "#7A93A6", "#D55E00", "#56B4E9", "#8E2A78", "#22262B"
_LIGHTS = {rules.NO_LIGHT: _PAINT, rules.GREEN: "#00C853", rules.YELLOW: "#FFD600", rules.RED: "#FF1744"}
_VIEW, _PIXELS = 35, 420


def as_text(layout: Layout) -> str:
    """The calls that made it, each after the length of the route until then."""
    level, lines = Level(), []
    for name, *arguments in layout.calls:
        names = inspect.signature(method := getattr(level, name)).parameters
        shown = ", ".join(f"{key}={_short(value)}" for key, value in zip(names, arguments, strict=True))
        lines.append(f"{name}({shown})" + f", from {level.length:.0f} m" * (name in ("straight", "bend", "junction")))
        method(*arguments)
    seconds = town_of(layout).steps * rules.DT
    return "\n".join([f"A route of {level.length:.0f} m, to be driven in {seconds:.0f} s:", *lines])


def _short(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_short, value))})"
    return f"{value:.1f}" if isinstance(value, float) else repr(value)


def whole(layout: Layout) -> Picture:
    """A map, with everybody where they first appear."""
    town = town_of(layout)
    points = np.concatenate([town.paths[ROUTE][: int(town.length) + 1], *town.paths[2:]])
    low, high = (complex(pick(points.real), pick(points.imag)) for pick in (np.min, np.max))
    half = max((high - low).real, (high - low).imag) / 2 + 10
    traffic = Traffic([town])
    traffic.present = traffic.along < traffic.end
    return _scene(town, traffic, rules.START, 1, (low + high) / 2, half)


def around(town: Town, traffic: Traffic, agent: Agent) -> Picture:
    position, direction = agent.position.item(0), agent.direction.item(0)
    return _scene(town, traffic, position, direction, position + direction * _VIEW / 3, _VIEW)


def _scene(
    town: Town, traffic: Traffic, position: complex, direction: complex, centre: complex, half: float
) -> Picture:
    canvas = Canvas(centre - half * (1 + 1j), centre + half * (1 + 1j), _PIXELS, _GRASS)
    _roads(canvas, town)
    for number, junction in enumerate(town.junctions):
        own = traffic.colour.item(0, number)
        cross = own and (rules.GREEN if traffic.cross_green[0, number] else rules.RED)
        for way, colour in ((1, own), (-1, own), (1j, cross), (-1j, cross)):
            line = junction.centre - junction.direction * way * complex(rules.BOX, rules.LANE / 2)
            canvas.box(line, junction.direction * way, 1.0 if colour else 0.4, rules.LANE - 0.4, _LIGHTS[colour])
    cars = [(position, direction, _AGENT)]
    for place, way, _, walks, present in zip(*(part[0].tolist() for part in traffic.others), strict=True):
        if present and walks:
            for radius, colour in ((1.3, _PAINT), (1, _WALKER)):
                canvas.disc(place, radius * max(0.5, half / 70), colour)
        elif present:
            cars.insert(0, (place, way, _CAR))
    for place, way, colour in cars:
        canvas.box(place, way, rules.LENGTH, rules.WIDTH, colour)
        canvas.box(place + way * 0.8, way, 0.7, rules.WIDTH - 0.4, _GLASS)
    return canvas.picture()


def _roads(canvas: Canvas, town: Town) -> None:
    route = town.paths[ROUTE]
    left, finish = 1j * directions(route), int(town.length)
    middle, reach = route + left * rules.LANE / 2, rules.BOX + rules.ARM
    arc = np.exp(1j * np.linspace(1.5 * np.pi, np.pi, 9))
    for width, colour in ((rules.LANE + 2, _PAVEMENT), (rules.LANE, _ROAD)):
        for at in range(0, len(route) - 1, 20):
            part = slice(at, at + 21)
            canvas.polygon([*(middle + left * width)[part], *(middle - left * width)[part][::-1]], colour)
        for junction in town.junctions:
            kerb = [reach + 1j * width, *(rules.BOX * (1 + 1j) + (rules.BOX - width) * arc), width + 1j * reach]
            outline = np.concatenate([np.array(kerb) * way for way in (1, 1j, -1, -1j)])
            canvas.polygon(junction.centre + junction.direction * outline, colour)
    canvas.line(route[: finish + 1], 0.7, _ROUTE)
    dashes = [middle[at : at + 4] for at in range(0, len(route) - 4, 6)]
    dashes = [dash for dash in dashes if all(abs(dash[1] - junction.centre) > reach for junction in town.junctions)]
    for junction in town.junctions:
        arms = junction.direction * np.array([1, 1j, -1, -1j])
        dashes += [junction.centre + arm * np.array([at, at + 3]) for arm in arms for at in range(rules.BOX, reach, 6)]
    for dash in dashes:
        canvas.line(dash, 0.2, _PAINT)
    for square in range(8):
        for row in range(2):
            place = route[finish] + left[finish] * complex(square - 1.5, -row)
            canvas.box(place, left[finish], 1, 1, (_PAINT, _GLASS)[(square + row) % 2])
