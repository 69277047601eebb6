// The changes between a program and its parent.

const MOST_DIFF_CELLS = 2e7; // beyond that the table is not filled, and the edit may be longer than it need be
const DIFF_CONTEXT = 3; // unchanged lines around a change
const DIFF_TAGS = { "+": "ins", "-": "del", " ": "span" };

/** The lines of both texts as [sign, text], where the sign is "-", "+" or " ". */
function diff(before, after) {
  const [old, now] = [before, after].map((text) => text.replace(/\n$/, "").split("\n"));
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  while (head < shorter && old[head] === now[head]) head++;
  let tail = 0;
  while (tail < shorter - head && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const unchanged = (lines) => lines.map((line) => [" ", line]);
  return [
    ...unchanged(old.slice(0, head)),
    ...shortestEdit(old.slice(head, old.length - tail), now.slice(head, now.length - tail)),
    ...unchanged(old.slice(old.length - tail)),
  ];
}

function shortestEdit(old, now) {
  const common = commonLengths(old, now);
  const lines = [];
  let i = 0;
  let j = 0;
  while (i < old.length || j < now.length) {
    if (old[i] === now[j]) {
      lines.push([" ", old[i++]]);
      j++;
    } else if (j === now.length || (i < old.length && common(i + 1, j) >= common(i, j + 1))) {
      lines.push(["-", old[i++]]);
    } else {
      lines.push(["+", now[j++]]);
    }
  }
  return lines;
}

/** A function of i and j: the length of the longest common subsequence of `old` from i on and `now` from j on. */
function commonLengths(old, now) {
  if (old.length * now.length >= MOST_DIFF_CELLS) return () => 0;
  const width = now.length + 1;
  const table = new Uint16Array((old.length + 1) * width);
  const common = (i, j) => table[i * width + j];
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      table[i * width + j] = old[i] === now[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }
  return common;
}

function diffView(before, after) {
  const lines = diff(before, after);
  const around = (index) => lines.slice(Math.max(0, index - DIFF_CONTEXT), index + DIFF_CONTEXT + 1);
  const shown = lines.map((_, index) => around(index).some(([sign]) => sign !== " "));
  if (!shown.includes(true)) return remark("The two are the same.");
  const rows = lines.map(([sign, text], index) => {
    if (shown[index]) return make(DIFF_TAGS[sign], {}, `${sign} ${text}`);
    const beginsAGap = index === 0 || shown[index - 1];
    return beginsAGap && make("small", {}, "…");
  });
  return make("pre", { class: "diff" }, rows);
}
