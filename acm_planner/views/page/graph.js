// Graphs: zoom, folding and the arrow keys. The page is whole without its scripts, which never write markup.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const children = (parent, selector) => all(`:scope > ${selector}`, parent);
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const canvases = new Map();

// A group is one stop for Tab, however many members it has. The arrow keys move inside it.
function makeRoving(group, selector, neighbour) {
  const members = all(selector, group);
  const makeStop = (stop) => members.forEach((member) => member.setAttribute("tabindex", member === stop ? 0 : -1));
  makeStop(members[0]);
  group.addEventListener("focusin", ({ target }) => members.includes(target) && makeStop(target));
  group.addEventListener("keydown", (event) => {
    if (!members.includes(event.target) || event.altKey || event.ctrlKey || event.metaKey) return;
    const visible = members.filter((member) => !member.closest("[hidden], .folded > .inside"));
    const direction = DIRECTIONS[event.key];
    const ends = { Home: visible[0], End: visible.at(-1) };
    const next = direction ? neighbour(event.target, visible, direction) : ends[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    if (next.dataset.task) select(next.dataset.task, next);
    else reveal(next);
  });
  return makeStop;
}

const nextInList = (from, members, [, offset]) => members[members.indexOf(from) + offset];

// Up and down go to the nearest task of the next row, and left and right along the row, so every task can be reached.
function nextInGraph(from, members, [dx, dy]) {
  const top = (node) => {
    const { x, y, width } = node.querySelector("rect").getBoundingClientRect();
    return [x + width / 2, Math.round(y * 8) / 8];
  };
  const [x, y] = top(from);
  let best, least = Infinity;
  for (const node of members) {
    const [across, down] = top(node).map((value, axis) => value - [x, y][axis]);
    const ahead = dx ? down === 0 && across * dx > 0 : down * dy > 0;
    const distance = Math.abs(down) * 1e4 + Math.abs(across);
    if (ahead && distance < least) [best, least] = [node, distance];
  }
  return best;
}

// Lays a body out again after blocks in it were folded or opened. Returns how much its height changed.
function refit(body) {
  const rows = new Map(), bottoms = new Map();
  const places = children(body, ".place").map((place) => [place, Number(place.dataset.y), heightOf(place)]);
  for (const [place, top, height] of places) {
    const [before, now] = rows.get(top) ?? [0, 0];
    rows.set(top, [Math.max(before, place.dataset.height), Math.max(now, height)]);
  }
  const shrunk = [...rows].filter(([, [before, now]]) => before !== now);
  const moved = (y) => shrunk.reduce((at, [top, [before, now]]) => at - Math.max(0, Math.min(y - top, before) - now), y);
  for (const [place, top, height] of places) {
    place.setAttribute("transform", `translate(${place.dataset.x} ${moved(top)})`);
    if (children(place, ".block").length) bottoms.set(place.querySelector(".node").dataset.task, moved(top) + height);
  }
  for (const label of children(body, ".guard")) {
    label.setAttribute("transform", `translate(0 ${moved(Number(label.dataset.y)) - label.dataset.y})`);
  }
  for (const path of children(body, ".edge > path")) {
    path.dataset.drawn ??= path.getAttribute("d");
    const start = path.matches(".line") ? bottoms.get(path.parentNode.dataset.from) : undefined;
    path.setAttribute("d", path.dataset.drawn.replace(/([MVC])([-\d. ]+)/g, (_, command, numbers) => {
      const isY = (position) => command === "V" || position % 2;
      const place = (y) => (command === "M" && path.parentNode.dataset.leaves ? start ?? moved(y) : moved(y));
      return command + numbers.split(" ").map((n, position) => (isY(position) ? place(Number(n)) : n)).join(" ");
    }));
  }
  return moved(1e7) - 1e7;
}

function heightOf(place) {
  const [block] = children(place, ".block");
  if (!block) return Number(place.dataset.height);
  const [frame] = children(place, ".frame"), folded = block.matches(".folded");
  let change = 0;
  for (const part of children(block, ".inside > .part")) {
    part.setAttribute("transform", `translate(0 ${Number(part.dataset.y) + change})`);
    change += refit(part.querySelector(".body"));
  }
  const height = Number(place.dataset.height) + change;
  frame.setAttribute("height", folded ? 0 : height - block.dataset.head / 2);
  return folded ? Number(block.dataset.head) : height;
}

function fold(blocks, folded) {
  for (const block of blocks) {
    block.classList.toggle("folded", folded);
    const head = block.querySelector(".node");
    head.setAttribute("aria-expanded", !folded);
    if (folded && block.querySelector('.inside [tabindex="0"]')) canvases.get(block.closest(".canvas")).makeStop(head);
  }
  for (const canvas of new Set(blocks.map((block) => block.closest(".canvas")))) canvases.get(canvas).refit();
}

function unfoldTo(node) {
  const around = (inner) => inner.parentNode.closest(".folded > .inside")?.parentNode;
  for (let block = around(node); block; block = around(node)) fold([block], false);
}

function setUpCanvas(canvas) {
  const graph = canvas.querySelector(".graph");
  if (!graph) return;
  const box = graph.viewBox.baseVal, drawnHeight = box.height;
  const fitWidth = () => (canvas.clientWidth - 34) / box.width;
  const fitHeight = () => (parseFloat(getComputedStyle(canvas).maxHeight) - 18) / box.height;
  const whole = () => Math.min(1, fitWidth(), fitHeight());
  let scale = 1;
  const resize = () => {
    graph.setAttribute("width", box.width * scale);
    graph.setAttribute("height", box.height * scale);
  };
  const zoomTo = (wanted) => {
    const middle = [canvas.scrollLeft + canvas.clientWidth / 2, canvas.scrollTop + canvas.clientHeight / 2];
    const factor = Math.min(Math.max(wanted, 0.01), 3) / scale;
    scale *= factor;
    resize();
    canvas.scrollTo(middle[0] * factor - canvas.clientWidth / 2, middle[1] * factor - canvas.clientHeight / 2);
  };
  canvases.set(canvas, {
    makeStop: makeRoving(canvas, ".node", nextInGraph),
    zoom: (how) => zoomTo({ in: scale * 1.25, out: scale / 1.25, fit: whole() }[how]),
    refit() {
      box.height = drawnHeight + refit(graph.querySelector(".body"));
      resize();
    },
  });
  fold(all("[data-folds]", graph), true);
  const smallest = canvas.matches(".small") ? 0.55 : 0.8; // Beside another plan, the shape matters most.
  zoomTo(whole() >= smallest ? whole() : Math.max(smallest, Math.min(1, fitWidth())));
  const first = graph.querySelector(".node").getBoundingClientRect();
  canvas.scrollTo(canvas.scrollLeft + first.x + first.width / 2 - canvas.getBoundingClientRect().x - canvas.clientWidth / 2, 0);
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
  });
}
