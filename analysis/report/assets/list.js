// The list of all programs, and its filter.

const MOST_ROWS = 100;

function matches(program, words) {
  const rejection = program.reason === null ? "" : `rejected: ${program.reason}`;
  const text = `${program.id} ${program.operator} ${rejection}`.toLowerCase();
  return words.every((word) => text.includes(word));
}

function programRow(program) {
  const outcome = program.reason === null ? scores(program) : `rejected: ${program.reason}`;
  return make("tr", {}, [link(program.id), program.operator, outcome].map((cell) => make("td", {}, cell)));
}

function listPrograms() {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/);
  const found = [...programs.values()].filter((program) => matches(program, words));
  const count = found.length > MOST_ROWS ? `the first ${MOST_ROWS} of ${found.length}` : `${found.length} found`;
  document.getElementById("matches").textContent = count;
  document.getElementById("list").replaceChildren(...found.slice(0, MOST_ROWS).map(programRow));
}

document.getElementById("filter").addEventListener("input", listPrograms);
listPrograms();
