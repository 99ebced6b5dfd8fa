// Draws the two charts with uPlot: a table's changes over time, and a check's failing rows by run.
"use strict";

// colour resolves one of the style sheet's, for the theme of the moment.
function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const wholeSteps = [...Array(13).keys()].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));

function axis(options) {
  const line = { stroke: () => colour("line"), width: 1 };
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return { stroke: () => colour("faint"), font, grid: line, ticks: { ...line, size: 4 }, ...options };
}

const compact = new Intl.NumberFormat("en", { notation: "compact" });
const unsigned = (_, counts) => counts.map((count) => compact.format(Math.abs(count)));
const countAxis = axis({ size: 44, space: 24, incrs: wholeSteps, values: unsigned });

// plot fills a figure, and follows its width and the theme.
function plot(figure, options, data) {
  const area = figure.querySelector(".plot");
  area.replaceChildren();
  const size = () => ({ width: area.clientWidth, height: area.clientHeight });
  const chart = new uPlot({ ...size(), legend: { show: false }, ...options }, data, area);
  addEventListener("resize", () => chart.setSize(size()));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw());
  return chart;
}

// The times of the turnover are seconds since 1970, and are written in UTC.
const written = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
const parsed = (text) => Date.parse(`${text.replace(" ", "T")}Z`) / 1000;

function endOfBar({ unit, seconds }, start) {
  if (unit !== "month") return start + seconds;
  const date = new Date(start * 1000);
  return date.setUTCMonth(date.getUTCMonth() + 1) / 1000;
}

// shade paints the time that cannot be relied on.
function shade(chart, { completeThrough, blind }) {
  const { ctx, bbox } = chart;
  const { min, max } = chart.scales.x;
  const place = (time) => chart.valToPos(Math.min(Math.max(time, min), max), "x", true);
  const paint = (name, from, to) => {
    if (to <= min || from >= max) return;
    ctx.fillStyle = colour(name);
    ctx.fillRect(place(from), bbox.top, Math.max(place(to) - place(from), 2), bbox.height);
  };
  ctx.save();
  paint("provisional", completeThrough || min, max);
  for (const [from, to] of blind ?? []) paint("blind", from, to);
  ctx.restore();
}

// mark draws a line at each instant that the form has.
function mark(chart, instants) {
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.fillStyle = colour("text");
  for (const time of instants) {
    ctx.fillRect(chart.valToPos(time, "x", true) - uPlot.pxRatio, bbox.top, 2 * uPlot.pxRatio, bbox.height);
  }
  ctx.restore();
}

// addChoice lets a click set the form's first instant, and a drag set both if it has two.
function addChoice(chart, fields, timeAt) {
  chart.over.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const choose = (up) => {
      const isDrag = fields.length > 1 && Math.abs(up.clientX - down.clientX) > 4;
      const places = isDrag ? [down.clientX, up.clientX].sort((a, b) => a - b) : [up.clientX];
      places.forEach((x, i) => (fields[i].value = written(timeAt(x - chart.over.getBoundingClientRect().left))));
      if (fields[1] && parsed(fields[1].value) < parsed(fields[0].value)) fields[1].value = "";
      fields[0].form.requestSubmit();
    };
    addEventListener("pointerup", choose, { once: true });
  });
}

function drawTurnover(figure, turnover) {
  const { times, started, ended, unit, seconds } = turnover;
  const fields = [...figure.closest("form").querySelectorAll(".instant")];
  const instants = fields.map((field) => parsed(field.defaultValue)).filter(Number.isFinite);
  const last = Math.max(endOfBar(turnover, times.at(-1)), turnover.lastKnown);
  const margin = Math.max((last - times[0]) * 0.03, seconds);
  const range = [times[0] - margin, last + margin];

  // A bar is as wide as its unit of time, however far it is from the next.
  const bars = (name) => ({
    fill: () => colour(name),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars({
      disp: {
        x0: { unit: 1, values: () => times },
        size: { unit: 1, values: () => [Math.max(seconds * 0.85, (range[1] - range[0]) / 400)] },
      },
    }),
  });
  // timeAt rounds a place to a time that is no more exact than the pointer.
  const timeAt = (left) => {
    const step = [86400, 3600, 60].find((length) => length <= Math.min(seconds, (range[1] - range[0]) / 150)) ?? 1;
    return Math.round(chart.posToVal(left, "x") / step) * step;
  };
  const readout = figure.querySelector(".readout");
  const action = fields.length > 1 ? "Drag from one instant to another" : "Click to choose an instant";
  const tell = ({ cursor: { left } }) => {
    readout.textContent = `One bar for each ${unit}, in UTC. ${action}.`;
    if (left < 0) return;
    const pointed = chart.posToVal(left, "x");
    const i = times.findLastIndex((start) => start <= pointed && pointed < endOfBar(turnover, start));
    const [starts, ends] = [started, ended].map((counts) => (counts[i] ?? 0).toLocaleString("en"));
    readout.textContent = `${written(timeAt(left))} UTC. In this ${unit} ${starts} start and ${ends} end.`;
  };
  // From which step on the axis has which labels, and what it adds when the year or the day changes. See uPlot's docs.
  const dates = [
    [86400 * 365, "{YYYY}", null, null, null, null, null, null, 1],
    [86400 * 28, "{MMM} {YYYY}", null, null, null, null, null, null, 1],
    [86400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
    [60, "{HH}:{mm}", "\n{YYYY}-{MM}-{DD}", null, "\n{MMM} {D}", null, null, null, 1],
    [0.001, "{HH}:{mm}:{ss}", "\n{YYYY}-{MM}-{DD}", null, "\n{MMM} {D}", null, null, null, 1],
  ];
  const options = {
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: { x: { range }, y: { range: (_, low, high) => [Math.min(low, 0) * 1.1, Math.max(high, 1) * 1.1] } },
    axes: [axis({ size: 38, space: 80, values: dates }), countAxis],
    series: [{}, bars("accent"), bars("ended")],
    cursor: { y: false, points: { show: false }, drag: { x: fields.length > 1, setScale: false } },
    hooks: { drawClear: [(c) => shade(c, turnover)], draw: [(c) => mark(c, instants)], setCursor: [tell] },
  };
  const chart = plot(figure, options, [times, started, ended.map((count) => -count)]);
  addChoice(chart, fields, timeAt);
}

async function loadTurnover(figure) {
  const say = (text) => (figure.querySelector(".empty").textContent = text);
  const response = await fetch(figure.dataset.source).catch(() => null);
  if (response?.headers.has("Retry-After")) {
    say("The warehouse is busy. The chart follows in a moment.");
    setTimeout(loadTurnover, response.headers.get("Retry-After") * 1000, figure);
    return;
  }
  const turnover = response?.ok && (await response.json().catch(() => null));
  if (!turnover) {
    say("The changes could not be counted. Load the page again, or type an instant above.");
  } else if (!turnover.times) {
    say("No row has changed yet, so all instants look alike.");
  } else {
    drawTurnover(figure, turnover);
  }
}

function drawFailures(figure) {
  const results = [...document.querySelectorAll("#results tbody tr")].reverse().map((row) => row.dataset);
  const runs = (_, places) => places.map((i) => (results[i] ? `run ${results[i].run}` : ""));
  const paths = uPlot.paths.bars({ size: [0.7, 28] });
  const options = {
    scales: {
      x: { time: false, range: [-0.5, results.length - 0.5] },
      y: { range: (_, __, high) => [0, high * 1.1 || 1] },
    },
    axes: [axis({ size: 28, space: 80, incrs: wholeSteps, values: runs, grid: { show: false } }), countAxis],
    series: [{}, { fill: () => colour("amber"), width: 0, points: { show: false }, paths }],
    cursor: { show: false },
  };
  plot(figure, options, [[...results.keys()], results.map((result) => Number(result.rows))]);
}

document.querySelectorAll("#turnover").forEach(loadTurnover);
document.querySelectorAll("#failures").forEach(drawFailures);
