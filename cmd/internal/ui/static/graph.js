// Draws the graph from the page's list of tables. dagre lays it out.
"use strict";

const nodeHeight = 36;
const canvas = document.getElementById("canvas");

// nodes maps an address to its row in the list, and to the addresses on either side.
const nodes = new Map();
for (const row of document.querySelectorAll("#nodes tr")) {
  nodes.set(row.dataset.address, { row, inputs: row.dataset.inputs.split(" ").filter(Boolean), readers: [] });
}
for (const [address, node] of nodes) {
  node.inputs = node.inputs.filter((input) => nodes.has(input));
  for (const input of node.inputs) nodes.get(input).readers.push(address);
}

// reach returns all that one gets to from an address by going to one side, "inputs" or "readers", and that address.
function reach(address, side) {
  const reached = new Set([address]);
  for (const next of reached) nodes.get(next)[side].forEach((other) => reached.add(other));
  return reached;
}

function layOut(addresses) {
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `600 13px ${getComputedStyle(canvas).fontFamily}`;
  const graph = new dagre.graphlib.Graph();
  const ranksep = addresses.size > 50 ? 110 : 40; // Room for the edges between two columns.
  graph.setGraph({ rankdir: "LR", nodesep: 10, edgesep: 4, ranksep, marginx: 20, marginy: 20 });
  for (const address of addresses) {
    const [layer, name] = address.split(".");
    const width = Math.max(ruler.measureText(name).width + 34, 112);
    graph.setNode(address, { layer, name, width, height: nodeHeight });
  }
  for (const address of addresses) {
    for (const input of nodes.get(address).inputs) {
      if (addresses.has(input)) graph.setEdge(input, address, {});
    }
  }
  dagre.layout(graph);
  return graph;
}

function add(parent, name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// widen makes each box as wide as its column, so that no edge turns behind one. It returns the widths by x.
function widen(graph) {
  const boxes = graph.nodes().map((address) => graph.node(address));
  const widths = new Map();
  for (const { x, width } of boxes) widths.set(x, Math.max(width, widths.get(x) ?? 0));
  for (const box of boxes) box.width = widths.get(box.x);
  return widths;
}

// curve leads from one box to another. It bends between the columns, and goes straight through those on its way.
function curve(graph, edge, widths) {
  const gaps = graph.edge(edge).points.slice(1, -1).filter(({ x }) => widths.has(x));
  const sides = ({ x, y }) => [{ x: x - widths.get(x) / 2, y }, { x: x + widths.get(x) / 2, y }];
  const points = [graph.node(edge.v), ...gaps, graph.node(edge.w)].flatMap(sides).slice(1, -1);
  const segments = points.slice(1).map((point, i) => {
    const middle = (points[i].x + point.x) / 2;
    return `C${middle},${points[i].y} ${middle},${point.y} ${point.x},${point.y}`;
  });
  return `M${points[0].x},${points[0].y} ${segments.join(" ")}`;
}

function draw(graph, focus) {
  const svg = add(canvas, "svg", { viewBox: `0 0 ${graph.graph().width} ${graph.graph().height}` });
  const widths = widen(graph);
  const edges = graph.edges().map((edge) =>
    add(svg, "path", { d: curve(graph, edge, widths), "data-from": edge.v, "data-to": edge.w }));
  for (const address of graph.nodes()) {
    const { layer, name, x, y, width } = graph.node(address);
    const node = nodes.get(address);
    node.box = add(svg, "a", {
      "data-address": address,
      href: node.row.querySelector("a").href,
      class: `node ${node.row.dataset.tone}`,
      transform: `translate(${x - width / 2} ${y - nodeHeight / 2})`,
      tabindex: -1, // The list has the same links.
      "aria-current": address === focus,
    });
    add(node.box, "title", {}, node.row.querySelector(".badge").textContent);
    add(node.box, "rect", { width, height: nodeHeight, rx: layer === "source" ? nodeHeight / 2 : 5 });
    add(node.box, "circle", { cx: 13, cy: nodeHeight / 2, r: 4 });
    add(node.box, "text", { x: 24, y: 11, class: "layer" }, layer);
    add(node.box, "text", { x: 24, y: 24 }, name);

    const own = edges.filter((edge) => edge.dataset.from === address || edge.dataset.to === address);
    node.box.addEventListener("pointerenter", () => own.forEach((edge) => edge.classList.add("lit")));
    node.box.addEventListener("pointerleave", () => own.forEach((edge) => edge.classList.remove("lit")));
  }
  return svg;
}

// describe says what is drawn, and offers the ways on from there.
function describe(focus, ancestors, readers) {
  const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
  const scope = document.getElementById("scope");
  if (!ancestors) {
    const lead = focus ? `There is no ${focus}. Here are all` : "All";
    scope.textContent = `${lead} ${nodes.size} sources and tables. Choose one to see only its ancestors and readers.`;
    return;
  }
  scope.textContent = `${focus} has ${count(ancestors.size - 1, "ancestor")} and ${count(readers.size - 1, "reader")}.`;
  const { row } = nodes.get(focus);
  row.setAttribute("aria-current", "true");
  row.scrollIntoView({ block: "nearest" });
  document.getElementById("whole").hidden = false;
  Object.assign(document.getElementById("open"), { href: row.dataset.page, hidden: focus.startsWith("source.") });
}

// addZoom sizes the drawing within its canvas, which scrolls. It starts no smaller than can be read.
function addZoom(svg, { width, height }) {
  let scale = 1;
  const zoom = (next) => {
    const x = (canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth;
    const y = (canvas.scrollTop + canvas.clientHeight / 2) / canvas.scrollHeight;
    scale = next;
    svg.setAttribute("width", width * scale);
    svg.setAttribute("height", height * scale);
    canvas.scrollTo(x * canvas.scrollWidth - canvas.clientWidth / 2, y * canvas.scrollHeight - canvas.clientHeight / 2);
  };
  const fitting = () => Math.min(1, canvas.clientWidth / width, canvas.clientHeight / height);
  document.getElementById("smaller").addEventListener("click", () => zoom(Math.max(scale / 1.4, fitting() / 2)));
  document.getElementById("larger").addEventListener("click", () => zoom(Math.min(scale * 1.4, 2)));
  document.getElementById("fit").addEventListener("click", () => zoom(fitting()));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1) canvas.scrollBy(-event.movementX, -event.movementY);
  });
  zoom(fitting() > 0.65 ? fitting() : 0.85);
}

function centre(node) {
  const box = node.box.getBoundingClientRect();
  const frame = canvas.getBoundingClientRect();
  canvas.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y - frame.y - frame.height / 2);
}

// markFound dims what the search has taken out of the list, and goes to the first that is left.
function markFound() {
  const drawn = [...nodes.values()].filter((node) => node.box);
  for (const node of drawn) node.box.classList.toggle("dimmed", node.row.hidden);
  const first = drawn.find((node) => !node.row.hidden);
  if (first) centre(first);
}

function show() {
  const focus = new URLSearchParams(location.search).get("focus");
  const [ancestors, readers] = nodes.has(focus) ? [reach(focus, "inputs"), reach(focus, "readers")] : [];
  describe(focus, ancestors, readers);
  const graph = layOut(new Set(ancestors ? [...ancestors, ...readers] : nodes.keys()));
  addZoom(draw(graph, focus), graph.graph());
  markFound();
  if (ancestors) centre(nodes.get(focus));
  document.getElementById("find").addEventListener("input", markFound);
}

if (nodes.size > 0) {
  document.getElementById("scope").textContent = "Laying out the graph…";
  setTimeout(show);
} else {
  document.getElementById("scope").textContent = "There are no tables. Declare one in the project, and apply it.";
}
