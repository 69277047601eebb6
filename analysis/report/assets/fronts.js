// Each front as a scatter plot whose axes can be chosen and whose points can be clicked.

const PLOT = { left: 76, right: 630, top: 10, bottom: 330 }; // within a picture of 640 by 375
const SPOT = 3; // pixels within which programs share a mark
const LOG_SCALE_RATIO = 30; // as in the figures
const LARGEST = 1e150; // so that differences stay finite
const SMALLEST = 1e-300;

/** The least and the greatest. `Math.min(...values)` would overflow the stack in a large run. */
function range(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/**
 * An axis that runs over the pixels `from` to `to`. It frames `focus` and those of `all` that lie near, so that a few
 * far worse programs do not squeeze the front into a line.
 */
function scale(focus, all, from, to) {
  const [first, last] = range(focus);
  const logarithmic = first > 0 && last > LOG_SCALE_RATIO * first;
  const transform = logarithmic
    ? (value) => Math.log10(Math.max(value, SMALLEST))
    : (value) => Math.max(-LARGEST, Math.min(value, LARGEST));
  const [low, high] = limits([first, last].map(transform), range(all).map(transform));
  const wholeNumbers = logarithmic || (high - low > 2 && all.every(Number.isInteger));
  return {
    place: (value) => from + ((transform(value) - low) / (high - low)) * (to - from),
    holds: (value) => low <= transform(value) && transform(value) <= high,
    ticks: ticks(low, high, wholeNumbers).map((tick) => (logarithmic ? 10 ** tick : tick)),
    suffix: logarithmic ? ", log scale" : "",
  };
}

/** From `first` to `last`, widened by up to half of that on each side toward `least` and `most`, and by a margin. */
function limits([first, last], [least, most]) {
  const room = last > first ? (last - first) / 2 : Infinity;
  const low = Math.max(least, first - room);
  const high = Math.min(most, last + room);
  let margin = Math.abs(high) / 10 || 1; // around a single value
  if (high > low) margin = Math.max((high - low) / 15, Math.abs(high) * 1e-9, SMALLEST);
  return [low - margin, high + margin];
}

/** About six, at multiples of 1, 2 or 5 times a power of ten. */
function ticks(low, high, wholeNumbers) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const factor = [1, 2, 5].find((factor) => factor * power >= (high - low) / 6) ?? 10;
  const step = Math.max(wholeNumbers ? 1 : 0, factor * power);
  const first = Math.ceil(low / step);
  return Array.from({ length: 8 }, (_, index) => (first + index) * step).filter((tick) => tick <= high);
}

/** A program from an earlier round is one that the last round's search began with. */
const generationOf = (program) => (program.round === program.scoredIn ? program.generation : 0);
const isSeed = (program) => program.operator === "seed";

/** The axis of the objective with that index, or of the generation if the index is past the last objective. */
function axis(role, index, measured, from, to) {
  const objective = data.sides[role].objectives[index];
  const valueOf = objective ? (program) => program.values[index] : generationOf;
  const focus = objective ? measured.filter((program) => program.standing === ON_FRONT || isSeed(program)) : measured;
  const values = scale(focus.map(valueOf), measured.map(valueOf), from, to);
  return {
    name: objective ? `${objective[0]} (${objective[1]})${values.suffix}` : "generation",
    ticks: values.ticks.map((tick) => ({ label: number(tick, 9), place: values.place(tick) })),
    place: (program) => values.place(valueOf(program)),
    holds: (program) => values.holds(valueOf(program)),
  };
}

function gridView(x, y) {
  return [
    x.ticks.map(({ label, place }) => [
      make("line", { x1: place, x2: place, y1: PLOT.top, y2: PLOT.bottom }),
      make("text", { x: place, y: PLOT.bottom + 17, "text-anchor": "middle" }, label),
    ]),
    y.ticks.map(({ label, place }) => [
      make("line", { y1: place, y2: place, x1: PLOT.left, x2: PLOT.right }),
      make("text", { x: PLOT.left - 6, y: place + 4, "text-anchor": "end" }, label),
    ]),
    make("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 39, "text-anchor": "middle" }, x.name),
    make("text", { transform: `translate(12 ${(PLOT.top + PLOT.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, y.name),
  ];
}

/** Programs that fall on one spot share it. The spots are in the order of drawing: dominated, front, knee. */
function spots(shown, x, y, knee) {
  const byPlace = new Map();
  for (const program of shown) {
    const cx = x.place(program);
    const cy = y.place(program);
    const layer = program.id === knee ? ON_FRONT + 1 : program.standing;
    const key = `${Math.round(cx / SPOT)} ${Math.round(cy / SPOT)} ${layer}`;
    if (byPlace.has(key)) byPlace.get(key).equals.push(program.id);
    else byPlace.set(key, { program, cx, cy, layer, equals: [] });
  }
  return [...byPlace.values()].sort((a, b) => a.layer - b.layer);
}

function markView({ program, cx, cy, equals }, knee, lastGeneration) {
  const onFront = program.standing === ON_FRONT;
  const attributes = { "data-program": program.id };
  if (onFront) Object.assign(attributes, { tabindex: 0, role: "button" });
  const title = make("title", {}, `${program.id}: ${scores(program)}`);
  let mark;
  if (program.id === knee) {
    const star = `M${cx} ${cy - 11}l3 7.5h8l-6.3 5 2.3 8-7-4.7-7 4.7 2.3-8-6.3-5h8z`;
    mark = make("path", { ...attributes, class: "point best knee", d: star }, title);
  } else {
    const fill = `hsl(205 55% ${82 - (55 * generationOf(program)) / lastGeneration}%)`;
    mark = make("circle", { ...attributes, class: onFront ? "point best" : "point", cx, cy, r: onFront ? 5.5 : 3.5, fill }, title);
  }
  mark.equals = equals; // for the side panel
  return mark;
}

/** `across` and `up` are the indices of objectives, as `axis` takes them. */
function frontView(role, across, up) {
  const { knee } = data.sides[role];
  const measured = [...programs.values()].filter((program) => program.role === role && program.standing >= MEASURED);
  const x = axis(role, across, measured, PLOT.left, PLOT.right);
  const y = axis(role, up, measured, PLOT.bottom, PLOT.top);
  const shown = measured.filter((program) => x.holds(program) && y.holds(program));
  const lastGeneration = Math.max(1, range(measured.map(generationOf))[1]);
  const marks = spots(shown, x, y, knee).map((spot) => markView(spot, knee, lastGeneration));
  const rings = shown.filter(isSeed).map((seed) => make("circle", { class: "seed", cx: x.place(seed), cy: y.place(seed), r: 10 }));
  const hidden = measured.length - shown.length;
  const legend = remark(
    "Click a point. Large orange ones are the front",
    knee && ", and the star is its knee",
    ". Small blue ones are dominated, and darker in later generations.",
    rings.length > 0 && " The ring is the seed.",
    hidden > 0 && ` ${hidden} far worse are out of view.`,
  );
  return make("div", {}, make("svg", { viewBox: "0 0 640 375" }, gridView(x, y), marks, rings), legend);
}

function axisChooser(role, chosen) {
  const names = [...data.sides[role].objectives.map(([name]) => name), "generation"];
  return make("select", {}, names.map((name, index) => make("option", index === chosen ? { selected: "" } : {}, name)));
}

for (const holder of document.querySelectorAll(".front")) {
  const { role } = holder.dataset;
  const up = axisChooser(role, 0);
  const across = axisChooser(role, 1);
  const view = () => frontView(role, across.selectedIndex, up.selectedIndex);
  holder.append(make("p", {}, make("label", {}, "Up: ", up), make("label", {}, "Across: ", across)), view());
  holder.addEventListener("change", () => holder.lastChild.replaceWith(view()));
}
