// The side panel, which shows the program or the cell of the payoff matrix that was clicked.

const MOST_EQUALS = 8; // programs that are named as sharing a point

const detail = document.getElementById("detail");
const cellKey = (row, column) => `${row} ${column}`; // as in summaries.py
const section = (title, open, ...body) => make("details", open ? { open: "" } : {}, make("summary", {}, title), body);

/** A section of preformatted text, or nothing if there is no text. */
function textSection(title, text, { open = false, kind = "" } = {}) {
  return text && section(title, open, make("pre", { class: kind }, text));
}

const payoffText = (payoff) => payoff.toFixed(data.game.decimals).replace(/^-(?=[0.]+$)/, ""); // no "-0.0"

function outcomeOf(episode) {
  let verdict = `scored ${payoffText(episode.payoff)}`;
  if (episode.success === 1) verdict = "won";
  if (episode.success === 0) verdict = "lost";
  const reason = episode.reason ? `: ${episode.reason}` : "";
  const length = episode.steps > 0 || data.game.levels ? ` after ${episode.steps} steps` : ""; // not every domain counts steps
  return `${verdict}${length}${reason}`;
}

function episodeView(policy, environment) {
  const episode = data.episodes[cellKey(policy, environment)];
  if (!episode) return remark("This episode is not in the page. ", data.note);
  const outcome = outcomeOf(episode);
  const { levels } = data.game;
  const picture =
    episode.gif === null
      ? levels && remark("This environment draws no pictures.")
      : make("img", { class: "episode", alt: `An episode, ${outcome}`, src: `data:image/gif;base64,${data.gifs[episode.gif]}` });
  const where = levels ? " on the first payoff level of " : ` in the first payoff episode ${data.game.on} `;
  const caption = make("figcaption", { class: "aside" }, link(policy), where, link(environment), `: ${outcome}`);
  return make("figure", {}, picture, caption);
}

/** Which operator made a program, from what, and when. */
function originView(program, text) {
  const words = [program.operator];
  if (program.parents.length > 0) words.push(" of ", links(program.parents));
  if (program.generation > 0) {
    const round = data.game && program.round ? `round ${program.round}, ` : "";
    words.push(`, in ${round}generation ${program.generation}`);
  }
  if (text?.origin) words.push(` ${text.origin}`);
  return make("p", {}, words);
}

function verdictView(program, text) {
  if (program.reason !== null) return make("p", { class: "notice" }, `Rejected: ${text?.reason ?? program.reason}`);
  const words = [scores(program)];
  if (data.game && program.values.length > 0) words.unshift(`Last scored in round ${program.scoredIn}: `);
  if (program.standing === ON_FRONT) words.push("; on the front");
  return make("p", {}, words);
}

/** A program's source, and its changes from each parent. */
async function sourceView(program, text) {
  if (!text) return remark(`Its text is not in this page. See it with: coevo export RUN --program ${program.id}`);
  const views = [textSection("Program", text.source, { open: true, kind: "source" })];
  for (const [index, id] of program.parents.entries()) {
    const parent = await textOf("programs", id);
    if (text.source && parent?.source) views.push(section(`Changes from ${id}`, index === 0, diffView(parent.source, text.source)));
  }
  return views;
}

async function callsView(program) {
  if (program.tokens === null) return program.generation > 0 && remark("No model was called for it, so it has no prompt.");
  const calls = await textOf("calls", program.id);
  if (!calls) return remark("Its prompt and reply are not in this page; Run.transcripts gives them.");
  return calls.map((call) => [
    textSection(`Prompt (${call.purpose})`, call.prompt, { kind: "prompt" }),
    textSection(`Reply from ${call.model}`, call.reply || "(empty)", { kind: "reply" }),
  ]);
}

/** All that the page has of a program. `extra` goes between its scores and its source. */
async function programView(id, extra) {
  const program = programs.get(id);
  const text = await textOf("programs", id);
  return [
    originView(program, text),
    verdictView(program, text),
    extra,
    await sourceView(program, text),
    await callsView(program),
    textSection("Feedback", text?.feedback),
    textSection("What it printed", text?.log, { open: program.reason !== null }),
    textSection("Other metrics", text?.metrics),
    textSection("What the methods noted", text?.notes),
  ];
}

/** In a game, an archived program or one on a front is shown against the other side's strongest. */
function rivalEpisodeView(program) {
  if (!data.game || !(program.standing === ON_FRONT || program.id in data.game.names)) return null;
  const rival = data.rivals[program.role];
  return program.role === data.game.rowSide ? episodeView(program.id, rival) : episodeView(rival, program.id);
}

/** `equals` are the other programs that share its mark on a front. */
async function programPanel(id, equals = []) {
  const label = data.game?.names[id];
  const others =
    equals.length > 0 &&
    remark(`${equals.length} more at this point: `, links(equals.slice(0, MOST_EQUALS)), equals.length > MOST_EQUALS && ", …");
  return [make("h2", {}, id, label && ` (${label})`), await programView(id, [others, rivalEpisodeView(programs.get(id))])];
}

async function cellPanel(row, column) {
  const { game } = data;
  const policy = game.policies[row];
  const environment = game.environments[column];
  const losses = (game.losses[cellKey(policy, environment)] ?? []).map(([reason, count]) => `${count} (${reason})`);
  const episodes = game.fewerEpisodes[cellKey(policy, environment)] ?? game.episodes;
  const shortfall = game.payoffName === "success" ? "lost" : "missed the top payoff in";
  const pairing = `${game.names[policy]} ${game.on} ${game.names[environment]}`;
  return [
    make("h2", {}, `${pairing}: ${game.payoffName} ${payoffText(game.payoff[row][column])}`),
    losses.length > 0 && make("p", {}, `Of ${episodes} episodes it ${shortfall} ${losses.join(", ")}.`),
    episodeView(policy, environment),
    make("h3", {}, policy),
    await programView(policy),
    environment !== policy && [make("h3", {}, environment), await programView(environment)],
  ];
}

let latestPanel = null;

async function openPanel(clicked) {
  const { program, cell } = clicked.dataset;
  const panel = program ? programPanel(program, clicked.equals) : cellPanel(...cell.split(" "));
  latestPanel = panel;
  const parts = await panel;
  if (panel !== latestPanel) return; // something else was clicked while its texts were unpacked
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  clicked.classList.add("chosen");
  detail.replaceChildren(make("button", { class: "close" }, "Close"), make("div", {}, parts));
  detail.classList.add("open");
  detail.scrollTop = 0;
}

document.addEventListener("click", ({ target }) => {
  const clicked = target.closest("[data-program], [data-cell]");
  if (target.matches(".close")) detail.classList.remove("open");
  else if (clicked) openPanel(clicked);
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches(".point")) openPanel(target);
});
