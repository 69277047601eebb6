"use strict";
// Text from the run only ever becomes a text node, never markup.

const data = JSON.parse(document.getElementById("data").textContent);
const COLUMNS = ["id", "role", "round", "generation", "scoredIn", "operator", "parents", "reason", "values", "standing", "tokens"];
const MEASURED = 1, ON_FRONT = 2;
const programs = new Map(data.programs.map((row) => [row[0], Object.fromEntries(COLUMNS.map((key, at) => [key, row[at]]))]));
const detail = document.getElementById("detail");
const SVG_TAGS = new Set(["svg", "g", "line", "text", "circle", "path", "title"]);

function make(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const number = (value, digits = 6) => {
  if (value === null) return "not yet known";
  const size = Math.abs(value), rounded = Number(value.toPrecision(digits));
  return size >= 1e7 || (size && size < 1e-4) ? rounded.toExponential() : String(rounded);
};
const link = (id) => (programs.has(id) ? make("button", { class: "link", "data-program": id }, id) : id);
const links = (ids) => ids.map((id, at) => [at ? ", " : "", link(id)]);
const remark = (...words) => make("p", { class: "aside" }, words);
const section = (title, open, ...body) => make("details", open ? { open: "" } : {}, make("summary", {}, title), body);
const scores = (program) => program.values.map((value, at) => `${data.sides[program.role].objectives[at][0]} ${number(value)}`).join(", ");

// ---- Programs, cells and episodes

async function textOf(kind, id) {
  const place = data.places[kind][id];
  if (place === undefined) return null;
  if (typeof data.chunks[place] === "string") {
    const bytes = Uint8Array.from(atob(data.chunks[place]), (sign) => sign.charCodeAt(0));
    data.chunks[place] = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  return (await data.chunks[place])[id];
}

/** Lines as [sign, text], by the longest common subsequence of what lies between the common ends. */
function diff(before, after) {
  const [a, b] = [before, after].map((text) => text.replace(/\n$/, "").split("\n"));
  let start = 0, end = 0;
  while (start < Math.min(a.length, b.length) && a[start] === b[start]) start++;
  while (end < Math.min(a.length, b.length) - start && a.at(-1 - end) === b.at(-1 - end)) end++;
  const old = a.slice(start, a.length - end), now = b.slice(start, b.length - end);
  const width = now.length + 1, small = old.length * now.length < 2e7;
  const common = new Uint16Array(small ? (old.length + 1) * width : 0), left = (i, j) => common[i * width + j] ?? 0;
  for (let i = old.length - 1; small && i >= 0; i--)
    for (let j = now.length - 1; j >= 0; j--)
      common[i * width + j] = old[i] === now[j] ? left(i + 1, j + 1) + 1 : Math.max(left(i + 1, j), left(i, j + 1));
  const middle = [];
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    if (old[i] === now[j]) middle.push([" ", old[i++], j++]);
    else if (j === now.length || (i < old.length && left(i + 1, j) >= left(i, j + 1))) middle.push(["-", old[i++]]);
    else middle.push(["+", now[j++]]);
  }
  const same = (lines) => lines.map((line) => [" ", line]);
  return [...same(a.slice(0, start)), ...middle, ...same(a.slice(a.length - end))];
}

function diffView(before, after) {
  const lines = diff(before, after);
  const near = lines.map((_, at) => lines.slice(Math.max(0, at - 3), at + 4).some(([sign]) => sign !== " "));
  if (!near.includes(true)) return remark("The two are the same.");
  return make("pre", { class: "diff" }, lines.map(([sign, text], at) =>
    near[at] ? make({ "+": "ins", "-": "del", " ": "span" }[sign], {}, `${sign} ${text}`) : (!at || near[at - 1]) && make("small", {}, "…")));
}

function episodeView(policy, environment) {
  const episode = data.episodes[`${policy} ${environment}`];
  if (!episode) return remark("This episode is not in the page. ", data.note);
  const verdict = episode.success === 1 ? "won" : episode.success ? `scored ${number(episode.success, 2)}` : "lost";
  const words = `${verdict} after ${episode.steps} steps${episode.reason && `: ${episode.reason}`}`;
  return make("figure", {},
    episode.gif === null ? remark("This environment draws no pictures.") : make("img", { class: "episode", alt: `An episode, ${words}`, src: `data:image/gif;base64,${data.gifs[episode.gif]}` }),
    make("figcaption", { class: "aside" }, link(policy), " on the first payoff level of ", link(environment), `: ${words}`));
}

async function programView(id, between) {
  const program = programs.get(id), [text, calls] = await Promise.all([textOf("programs", id), textOf("calls", id)]);
  const parents = await Promise.all(program.parents.map((parent) => textOf("programs", parent)));
  const block = (title, body, open, kind = "") => body && section(title, open, make("pre", { class: kind }, body));
  const round = data.game && program.round ? `round ${program.round}, ` : "";
  return [
    make("p", {}, program.operator, parents.length ? [" of ", links(program.parents)] : "", program.generation ? `, in ${round}generation ${program.generation}` : "", text?.origin && ` ${text.origin}`),
    program.reason !== null
      ? make("p", { class: "notice" }, `Rejected: ${text?.reason ?? program.reason}`)
      : make("p", {}, data.game && program.values.length > 0 && `Last scored in round ${program.scoredIn}: `, scores(program), program.standing === ON_FRONT && "; on the front"),
    between,
    text ? block("Program", text.source, true, "source") : remark(`Its text is not in this page. See it with: coevo export RUN --program ${id}`),
    parents.map((parent, at) => text?.source && parent?.source && section(`Changes from ${program.parents[at]}`, !at, diffView(parent.source, text.source))),
    calls?.map((call) => [block(`Prompt (${call.purpose})`, call.prompt, false, "prompt"), block(`Reply from ${call.model}`, call.reply || "(empty)", false, "reply")]),
    program.tokens === null ? program.generation > 0 && remark("No model was called for it, so it has no prompt.") : !calls && remark("Its prompt and reply are not in this page; Run.transcripts gives them."),
    block("Feedback", text?.feedback), block("What it printed", text?.log, program.reason !== null), block("Other metrics", text?.metrics),
    block("What the methods noted", text?.notes),
  ];
}

async function showProgram(id, equals = []) {
  const program = programs.get(id), rival = data.rivals?.[program.role];
  const shown = rival && (program.standing === ON_FRONT || id in data.game.names);
  const episode = shown && (program.role === "policy" ? episodeView(id, rival) : episodeView(rival, id));
  const others = equals.length > 0 && remark(`${equals.length} more at this point: `, links(equals.slice(0, 8)), equals.length > 8 && ", …");
  return [make("h2", {}, id, data.game?.names[id] && ` (${data.game.names[id]})`), await programView(id, [others, episode])];
}

async function showCell(row, column) {
  const { game } = data, policy = game.policies[row], environment = game.environments[column];
  const losses = game.losses[`${policy} ${environment}`] ?? [];
  return [
    make("h2", {}, `${game.names[policy]} on ${game.names[environment]}: success ${game.payoff[row][column].toFixed(2)}`),
    losses.length > 0 && make("p", {}, `Of ${game.episodes} episodes it lost `, losses.map(([reason, count]) => `${count} (${reason})`).join(", "), "."),
    episodeView(policy, environment),
    make("h3", {}, policy), await programView(policy),
    make("h3", {}, environment), await programView(environment),
  ];
}

let latest = null;
document.addEventListener("click", async ({ target }) => {
  if (target.matches(".close")) return detail.classList.remove("open");
  const source = target.closest("[data-program], [data-cell]");
  if (!source) return;
  const { program, cell } = source.dataset;
  const view = (latest = program ? showProgram(program, source.equals) : showCell(...cell.split(" ")));
  const parts = await view;
  if (view !== latest) return;
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  source.classList.add("chosen");
  detail.replaceChildren(make("button", { class: "close" }, "Close"), make("div", {}, parts));
  detail.classList.add("open");
  detail.scrollTop = 0;
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches(".point")) target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
});

// ---- Fronts

/** It frames `kept` and what lies near, so that a few far worse programs do not squeeze the front into a line. */
function scale(kept, all, from, to) {
  const range = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
  const [first, last] = range(kept), log = first > 0 && last > 30 * first;
  const bend = (value) => (log ? Math.log10(Math.max(value, 1e-300)) : Math.max(-1e150, Math.min(value, 1e150)));
  const [least, most] = range(all).map(bend), room = (bend(last) - bend(first)) / 2 || Infinity;
  let low = Math.max(least, bend(first) - room), high = Math.min(most, bend(last) + room);
  const margin = Math.max((high - low) / 15, Math.abs(high) * 1e-9, 1e-300) * (high > low) || Math.abs(high) / 10 || 1;
  [low, high] = [low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5)), whole = log || (high - low > 2 && all.every(Number.isInteger));
  const step = Math.max(whole ? 1 : 0, [1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 6) * power || 10 * power);
  const ticks = Array.from({ length: 8 }, (_, at) => (Math.ceil(low / step) + at) * step).filter((tick) => tick <= high);
  return {
    place: (value) => from + ((bend(value) - low) / (high - low)) * (to - from),
    holds: (value) => low <= bend(value) && bend(value) <= high,
    ticks: ticks.map((tick) => (log ? 10 ** tick : tick)),
    suffix: log ? ", log scale" : "",
  };
}

function frontView(role, across, up) {
  const { objectives, knee } = data.sides[role];
  const own = [...programs.values()].filter((program) => program.role === role && program.standing >= MEASURED);
  const age = (program) => (program.round === program.scoredIn ? program.generation : 0);
  const [xOf, yOf] = [across, up].map((at) => (at < objectives.length ? (program) => program.values[at] : age));
  const kept = own.filter((program) => program.standing === ON_FRONT || program.operator === "seed");
  const x = scale((xOf === age ? own : kept).map(xOf), own.map(xOf), 76, 630), y = scale((yOf === age ? own : kept).map(yOf), own.map(yOf), 330, 10);
  const seen = own.filter((program) => x.holds(xOf(program)) && y.holds(yOf(program)));
  const oldest = own.reduce((most, program) => Math.max(most, age(program)), 1);
  // Programs that fall on one spot share a mark. The knee's is drawn last, and the front's before it.
  const spots = new Map(), rank = (program) => program.standing + (program.id === knee);
  for (const program of seen) {
    const at = [x.place(xOf(program)), y.place(yOf(program))], key = `${at.map((pixel) => Math.round(pixel / 3))} ${rank(program)}`;
    if (spots.has(key)) spots.get(key).equals.push(program.id);
    else spots.set(key, { program, at, equals: [] });
  }
  const marks = [...spots.values()].sort((a, b) => rank(a.program) - rank(b.program)).map(({ program, at: [cx, cy], equals }) => {
    const best = program.standing === ON_FRONT, common = { "data-program": program.id, ...(best && { tabindex: 0, role: "button" }) };
    const title = make("title", {}, `${program.id}: ${scores(program)}`);
    const mark = program.id === knee
      ? make("path", { ...common, class: "point best knee", d: `M${cx} ${cy - 11}l3 7.5h8l-6.3 5 2.3 8-7-4.7-7 4.7 2.3-8-6.3-5h8z` }, title)
      : make("circle", { ...common, class: best ? "point best" : "point", cx, cy, r: best ? 5.5 : 3.5, fill: `hsl(205 55% ${82 - (55 * age(program)) / oldest}%)` }, title);
    return Object.assign(mark, { equals });
  });
  const name = (at, axis) => (at < objectives.length ? `${objectives[at][0]} (${objectives[at][1]})${axis.suffix}` : "generation");
  const seeds = seen.filter((program) => program.operator === "seed");
  return make("div", {},
    make("svg", { viewBox: "0 0 640 375" },
      x.ticks.map((tick) => [make("line", { x1: x.place(tick), x2: x.place(tick), y1: 10, y2: 330 }), make("text", { x: x.place(tick), y: 347, "text-anchor": "middle" }, number(tick, 9))]),
      y.ticks.map((tick) => [make("line", { y1: y.place(tick), y2: y.place(tick), x1: 76, x2: 630 }), make("text", { x: 70, y: y.place(tick) + 4, "text-anchor": "end" }, number(tick, 9))]),
      make("text", { x: 353, y: 369, "text-anchor": "middle" }, name(across, x)),
      make("text", { transform: "translate(12 170) rotate(-90)", "text-anchor": "middle" }, name(up, y)),
      marks, seeds.map((seed) => make("circle", { class: "seed", cx: x.place(xOf(seed)), cy: y.place(yOf(seed)), r: 10 }))),
    remark("Click a point. Large orange ones are the front", knee && ", and the star is its knee", ". Small blue ones are dominated, and darker in later generations.",
      seeds.length > 0 && " The ring is the seed.", seen.length < own.length && ` ${own.length - seen.length} far worse are out of view.`));
}

for (const holder of document.querySelectorAll(".front")) {
  const { role } = holder.dataset, names = [...data.sides[role].objectives.map(([name]) => name), "generation"];
  const [up, across] = [0, 1].map((chosen) => make("select", {}, names.map((name, at) => make("option", at === chosen ? { selected: "" } : {}, name))));
  const draw = () => holder.lastChild.replaceWith(frontView(role, across.selectedIndex, up.selectedIndex));
  holder.append(make("p", {}, make("label", {}, "Up: ", up), make("label", {}, "Across: ", across)), make("div", {}));
  holder.addEventListener("change", draw);
  draw();
}

// ---- The list of all programs

function list() {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/), most = 100;
  const outcome = (program) => (program.reason === null ? scores(program) : `rejected: ${program.reason}`);
  const found = [...programs.values()].filter((program) => {
    const text = `${program.id} ${program.operator} ${program.reason === null ? "" : outcome(program)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  document.getElementById("matches").textContent = found.length > most ? `the first ${most} of ${found.length}` : `${found.length} found`;
  document.getElementById("list").replaceChildren(...found.slice(0, most).map((program) =>
    make("tr", {}, [link(program.id), program.operator, outcome(program)].map((cell) => make("td", {}, cell)))));
}
document.getElementById("filter").addEventListener("input", list);
list();
