// The page is whole without this script, which adds selection, zoom, search and keys. It never writes markup.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

function select(key) {
  for (const element of all(".selected, .lit, .shown")) element.classList.remove("selected", "lit", "shown");
  byId(key ?? "overview").classList.add("shown");
  byId("inspector").scrollTop = 0;
  document.body.classList.toggle("inspecting", Boolean(key));
  for (const element of all(`[data-task="${key}"]`)) element.classList.add("selected");
  for (const edge of all(`[data-from="${key}"], [data-to="${key}"]`)) {
    edge.classList.add("lit");
    if (!edge.matches(".untaken")) edge.parentNode.querySelector("g.guard, .node").before(edge);
  }
}

function reveal(element) {
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// A group is one stop for Tab, however many members it has. The arrow keys move inside it.
function makeRoving(group, selector, neighbour) {
  const members = all(selector, group);
  const makeStop = (stop) => members.forEach((member) => member.setAttribute("tabindex", member === stop ? 0 : -1));
  makeStop(members[0]);
  group.addEventListener("focusin", ({ target }) => members.includes(target) && makeStop(target));
  group.addEventListener("keydown", (event) => {
    if (!members.includes(event.target) || event.altKey || event.ctrlKey || event.metaKey) return;
    const visible = members.filter((member) => !member.closest("[hidden]"));
    const direction = DIRECTIONS[event.key];
    const ends = { Home: visible[0], End: visible.at(-1) };
    const next = direction ? neighbour(event.target, visible, direction) : ends[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    reveal(next);
    if (next.dataset.task) select(next.dataset.task);
  });
  return makeStop;
}

const nextInList = (from, members, [, step]) => members[members.indexOf(from) + step];

// Up and down go to the nearest task of the next row, and left and right along the row, so every task can be reached.
function nextInGraph(from, members, [dx, dy]) {
  const centre = (node) => {
    const { e, f } = node.transform.baseVal[0].matrix;
    return [e + node.querySelector("rect").width.baseVal.value / 2, f];
  };
  const [x, y] = centre(from);
  let best, least = Infinity;
  for (const node of members) {
    const [across, down] = centre(node).map((value, axis) => value - [x, y][axis]);
    const ahead = dx ? down === 0 && across * dx > 0 : down * dy > 0;
    const distance = Math.abs(down) * 1e4 + Math.abs(across);
    if (ahead && distance < least) [best, least] = [node, distance];
  }
  return best;
}

function setUpCanvas(canvas) {
  const graph = canvas.querySelector(".graph");
  if (!graph) return () => {};
  const { width, height } = graph.viewBox.baseVal;
  const fitWidth = () => (canvas.clientWidth - 34) / width;
  const fitHeight = () => (parseFloat(getComputedStyle(canvas).maxHeight) - 18) / height;
  let scale = 1;
  const zoomTo = (wanted) => {
    const middle = [canvas.scrollLeft + canvas.clientWidth / 2, canvas.scrollTop + canvas.clientHeight / 2];
    const factor = Math.min(Math.max(wanted, 0.01), 3) / scale;
    scale *= factor;
    graph.setAttribute("width", width * scale);
    graph.setAttribute("height", height * scale);
    canvas.scrollTo(middle[0] * factor - canvas.clientWidth / 2, middle[1] * factor - canvas.clientHeight / 2);
  };
  const whole = () => Math.min(1, fitWidth(), fitHeight());
  const smallest = canvas.matches(".small") ? 0.55 : 0.8; // Beside another plan, the shape matters most.
  zoomTo(whole() >= smallest ? whole() : Math.max(smallest, Math.min(1, fitWidth())));
  const first = graph.querySelector(".node").getBoundingClientRect();
  canvas.scrollTo(canvas.scrollLeft + first.x + first.width / 2 - canvas.getBoundingClientRect().x - canvas.clientWidth / 2, 0);
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
  });
  makeRoving(canvas, ".node", nextInGraph);
  return (how) => zoomTo({ in: scale * 1.25, out: scale / 1.25, fit: whole() }[how]);
}

function setUpFinder(input, report) {
  const nodes = all("#canvas .node");
  const size = report.textContent;
  let matches = [], turn = -1;
  const visit = () => {
    if (!matches.length) return;
    turn = (turn + 1) % matches.length;
    select(matches[turn].dataset.task);
    reveal(matches[turn]);
  };
  input.addEventListener("input", () => {
    const words = input.value.trim().toLowerCase();
    const fits = (node) => node.getAttribute("aria-label").toLowerCase().includes(words);
    for (const node of nodes) node.classList.toggle("unmatched", !fits(node));
    [matches, turn] = [words ? nodes.filter(fits) : [], -1];
    report.textContent = words ? `${matches.length} of ${nodes.length}` : size;
    visit();
  });
  input.addEventListener("keydown", ({ key }) => key === "Enter" && visit());
}

function setUpLedger(input, report) {
  const entries = all(".ledger details");
  const makeStop = makeRoving(document.querySelector(".ledger"), "summary", nextInList);
  const filter = () => {
    const words = input.value.trim().toLowerCase();
    for (const entry of entries) entry.hidden = !entry.firstChild.textContent.toLowerCase().includes(words);
    const shown = entries.filter((entry) => !entry.hidden);
    report.textContent = `${words ? `${shown.length} of ` : ""}${entries.length} entries`;
    makeStop(shown[0]?.firstChild);
  };
  input.addEventListener("input", filter);
  filter();
}

function setUpTheme(button) {
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  button.setAttribute("aria-pressed", dark);
  button.addEventListener("click", () => {
    dark = !dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.setAttribute("aria-pressed", dark);
  });
}

document.documentElement.classList.add("scripted");
const [zoom] = all(".canvas").map(setUpCanvas);
for (const lanes of all(".lanes")) makeRoving(lanes, "button", nextInList);
if (byId("ledger")) setUpLedger(byId("ledger-filter"), byId("ledger-count"));
setUpFinder(byId("find"), byId("found"));
setUpTheme(byId("theme"));

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-task], [data-zoom], #close");
  if (control?.dataset.zoom) zoom(control.dataset.zoom);
  else if (control) select(control.dataset.task);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") return select();
  if (target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const zooms = { "+": "in", "=": "in", "-": "out", 0: "fit" };
  if (key === "/") byId("find").focus();
  else if (key in zooms) zoom(zooms[key]);
  else if (target.matches(".node") && (key === "Enter" || key === " ")) select(target.dataset.task);
  else return;
  event.preventDefault();
});
