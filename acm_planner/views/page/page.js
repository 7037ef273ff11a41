// Selection, search, the ledger's filter and the keys.

// `origin` is what the person acted on. It stays in view, also above the sheet that holds the details on a phone.
function select(key, origin) {
  for (const element of all(".selected, .lit, .shown")) element.classList.remove("selected", "lit", "shown");
  byId(key ?? "overview").classList.add("shown");
  byId("inspector").scrollTop = 0;
  document.documentElement.classList.toggle("inspecting", Boolean(key));
  for (const element of all(`[data-task="${key}"], [data-tasks~="${key}"]`)) element.classList.add("selected");
  for (const edge of all(`[data-from="${key}"], [data-to="${key}"]`)) {
    edge.classList.add("lit");
    if (!edge.matches(".untaken")) children(edge.parentNode, ":is(.guard, .place)")[0].before(edge);
  }
  const node = document.querySelector("#canvas .node.selected");
  if (node) unfoldTo(node);
  for (const twin of [node, document.querySelector(".line.selected")]) if (twin && twin !== origin) centre(twin);
  if (origin) reveal(origin);
}

function reveal(element) {
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Scrolls only the element's own pane, so that the page stays where it is.
function centre(element) {
  const pane = element.closest(".canvas, .script");
  const [inner, outer] = [element, pane].map((each) => each.getBoundingClientRect());
  const offset = (from, to) =>
    inner[from] < outer[from] || inner[to] > outer[to] ? (inner[from] + inner[to] - outer[from] - outer[to]) / 2 : 0;
  pane.scrollBy(offset("left", "right"), offset("top", "bottom"));
}

// Returns a function that moves the focus to the next match, or to the one before.
function setUpFinder(input, report) {
  const nodes = all("#canvas .node");
  const size = report.textContent;
  let matches = [], turn = 0, visited = false;
  const visit = (offset) => {
    if (!matches.length) return;
    turn = (turn + (visited ? offset : 0) + matches.length) % matches.length;
    visited = true;
    select(matches[turn].dataset.task, matches[turn]);
    matches[turn].focus({ preventScroll: true });
  };
  input.addEventListener("input", () => {
    const words = input.value.trim().toLowerCase();
    const fits = (node) => `${node.getAttribute("aria-label")} ${node.dataset.find ?? ""}`.toLowerCase().includes(words);
    for (const node of nodes) node.classList.toggle("unmatched", !fits(node));
    [matches, turn, visited] = [words ? nodes.filter(fits) : [], 0, false];
    report.textContent = words ? `${matches.length} of ${nodes.length}` : size;
    if (matches.length) select(matches[0].dataset.task);
  });
  input.addEventListener("keydown", ({ key }) => key === "Enter" && visit(1));
  return visit;
}

function setUpLedger(input, report) {
  const entries = all(".ledger details");
  const makeStop = makeRoving(document.querySelector(".ledger"), "summary", nextInList);
  const filter = () => {
    const words = input.value.trim().toLowerCase();
    for (const entry of entries) entry.hidden = !entry.firstChild.textContent.toLowerCase().includes(words);
    const shown = entries.filter((entry) => !entry.hidden);
    report.textContent = `${words ? `${shown.length} of ` : ""}${entries.length} entries`;
    for (const gap of all(".ledger .gap")) gap.hidden = Boolean(words);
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

function toggleBlock(node) {
  const block = node.closest(".block");
  fold([block], !block.matches(".folded"));
}

function setUpPage() {
  document.documentElement.classList.add("scripted");
  all(".canvas").forEach(setUpCanvas);
  const zoom = (how) => canvases.get(byId("canvas"))?.zoom(how);
  for (const list of all(".lanes, .script")) makeRoving(list, "button", nextInList);
  if (byId("ledger")) setUpLedger(byId("ledger-filter"), byId("ledger-count"));
  const findNext = setUpFinder(byId("find"), byId("found"));
  setUpTheme(byId("theme"));

  byId("fold")?.addEventListener("click", ({ target }) => {
    const folded = target.getAttribute("aria-pressed") !== "true";
    target.setAttribute("aria-pressed", folded);
    fold(all("#canvas .block"), folded);
  });

  document.addEventListener("click", ({ target }) => {
    const control = target.closest(".handle, .node, .line[data-task], .lane[data-task], .pill[data-task], [data-zoom], #close");
    if (control?.matches(".handle")) toggleBlock(control);
    else if (control?.dataset.zoom) zoom(control.dataset.zoom);
    else if (control) select(control.dataset.task, control.dataset.task && control);
  });

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Escape") return select();
    if (target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const zooms = { "+": "in", "=": "in", "-": "out", 0: "fit" };
    if (key === "/") byId("find").focus();
    else if (key === "n" || key === "N") findNext(key === "n" ? 1 : -1);
    else if (key in zooms) zoom(zooms[key]);
    else if (key === " " && target.matches(".node[aria-expanded]")) toggleBlock(target);
    else if (target.matches(".node") && (key === "Enter" || key === " ")) select(target.dataset.task, target);
    else return;
    event.preventDefault();
  });
}

if (byId("inspector")) setUpPage();
