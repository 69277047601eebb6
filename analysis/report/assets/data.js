"use strict";
// The run's data, and the small pieces that every view is built from. page.py joins the scripts, this one first.

const data = JSON.parse(document.getElementById("data").textContent);

// As in summaries.py.
const COLUMNS = ["id", "role", "round", "generation", "scoredIn", "operator", "parents", "reason", "values", "standing", "tokens"];
const MEASURED = 1;
const ON_FRONT = 2;

const programs = new Map();
for (const row of data.programs) {
  const program = Object.fromEntries(COLUMNS.map((key, index) => [key, row[index]]));
  programs.set(program.id, program);
}

/** A program's texts (kind "programs") or its prompts and replies ("calls"). Null if the page leaves them out. */
async function textOf(kind, id) {
  const place = data.places[kind][id];
  if (place === undefined) return null;
  if (typeof data.chunks[place] === "string") data.chunks[place] = unpack(data.chunks[place]);
  return (await data.chunks[place])[id];
}

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const SVG_TAGS = new Set(["svg", "g", "line", "text", "circle", "path", "title"]);

/**
 * An element. Its children may be nested in lists, and those that are false, null, undefined or "" are left out.
 * Text from the run only ever becomes a text node, never markup.
 */
function make(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

function number(value, digits = 6) {
  if (value === null) return "not yet known";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const extreme = size >= 1e7 || (size > 0 && size < 1e-4);
  return extreme ? rounded.toExponential() : String(rounded);
}

/** A program's objectives, as in "error 0.25, size 40". */
function scores(program) {
  const { objectives } = data.sides[program.role];
  return program.values.map((value, index) => `${objectives[index][0]} ${number(value)}`).join(", ");
}

const link = (id) => (programs.has(id) ? make("button", { class: "link", "data-program": id }, id) : id);
const links = (ids) => ids.map((id, index) => [index > 0 && ", ", link(id)]);
const remark = (...words) => make("p", { class: "aside" }, words);
