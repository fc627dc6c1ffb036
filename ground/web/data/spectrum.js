// The chosen pixel, and its spectra in uPlot's charts.

import { $, address, fetchJson, round } from "./text.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const COLOURS = { measured: "#2f86c9", estimate: "#d95f02" };
const ERROR_BAR = 2; // spreads, within which about 95% of true values lie
const NARROW = 0.5; // of the measured axis: an estimate that covers less gets a chart of its own
let [scene, estimate, layers] = [null, null, ""];
let pixel = null; // a line and sample, `on` the scene or the estimate
let turn = 0;
let charts = [];
let zooms = []; // of each chart; they outlive a change of pixel

export function followPixel(...shown) {
  if (shown[0]?.name !== scene?.name) {
    const query = new URLSearchParams(location.search);
    const [line, sample] = [query.get("line"), query.get("sample")];
    [pixel, zooms] = [line && sample ? { line: Number(line), sample: Number(sample), on: "scene" } : null, []];
  }
  [scene, estimate, layers] = shown;
  if (pixel?.on === "estimate" && !estimate) pixel = null;
  showSpectra();
}

async function showSpectra() {
  const own = ++turn;
  const query = scene && pixel && { scene: scene.name, ...pixel, file: estimate?.file ?? "", layers };
  const curves = query ? await fetchJson("spectrum", query).catch(() => null) : [];
  if (own !== turn) return;
  const [measured, estimated] = ["measured", "estimate"].map((kind) => curves?.find((curve) => curve.kind === kind));
  const drawn = [measured, estimated].filter((curve) => curve?.values.some((value) => value !== null));
  mark($("pixel"), measured, scene);
  mark($("estimate-pixel"), estimated, estimate);
  const { line, sample } = measured ?? pixel ?? {};
  const remarks = [`Line ${line}, sample ${sample}`, measured?.remark, !drawn.length && (curves ? "no data" : "not read")];
  $("spectrum-title").textContent = query ? remarks.filter(Boolean).join(", ") : "Click a pixel for its spectrum";
  $("spectrum-tools").hidden = !drawn.length;
  if (query) $("csv").href = address("spectrum.csv", query);
  if (measured && new URLSearchParams(location.search).get("scene") === scene.name) {
    history.replaceState(null, "", address("", { scene: scene.name, line, sample }));
  }
  drawCharts(drawn);
}

function mark(marker, curve, image) {
  marker.hidden = !curve;
  if (!curve) return;
  marker.style.left = `${(100 * (curve.sample + 0.5)) / image.samples}%`;
  marker.style.top = `${(100 * (curve.line + 0.5)) / image.lines}%`;
}

const rangeOf = ({ axis }) => [Math.min(...axis), Math.max(...axis)];
const widthOf = (curve) => rangeOf(curve)[1] - rangeOf(curve)[0];

function drawCharts(curves) {
  const [first, second] = curves;
  let plans = first ? [[curves, null]] : [];
  if (second && first.axis_label !== second.axis_label) plans = [[[first], null], [[second], null]];
  else if (second && widthOf(second) < NARROW * widthOf(first)) plans.push([curves, rangeOf(second)]);
  for (const chart of charts) chart.destroy();
  charts = plans.map(([own, range], at) => drawChart(own, range, at, plans.length > 1 ? 170 : 300));
}

// uPlot wants an axis that rises, where AVIRIS's steps back. A null between two points breaks the line.
function tableOf({ axis, breaks, values, spread }) {
  const order = [...axis.keys()].sort((a, b) => axis[a] - axis[b]);
  const rows = [];
  order.forEach((band, at) => {
    const last = rows.at(-1)?.[0] ?? -Infinity;
    const place = Math.max(axis[band], last + 1e-9 * (Math.abs(axis[band]) || 1));
    const isGap = at && Math.abs(band - order[at - 1]) === 1 && breaks.includes(Math.max(band, order[at - 1]));
    if (isGap) rows.push([(last + place) / 2, null, null, null]);
    const bar = (sign) => (values[band] === null || !spread ? null : values[band] + sign * ERROR_BAR * spread);
    rows.push([place, values[band], bar(1), bar(-1)]);
  });
  return (spread ? [0, 1, 2, 3] : [0, 1]).map((column) => rows.map((row) => row[column]));
}

// Curves have bands of their own, so each shows the value of its nearest.
function nearest(chart, series, at) {
  const [axis, values] = [chart.data[0], chart.data[series]];
  const known = [...axis.keys()].filter((index) => values[index] !== undefined);
  if (!series || at === null || at < known[0] || at > known.at(-1)) return at;
  return known.reduce((best, index) => (Math.abs(axis[index] - axis[at]) < Math.abs(axis[best] - axis[at]) ? index : best));
}

function drawChart(curves, range, number, height) {
  const figure = (_, value) => (value === null || value === undefined ? "–" : round(value, 7));
  const series = [{ label: curves[0].axis_label, value: figure }];
  const bands = [];
  for (const { kind, spread, axis } of curves) {
    series.push({ label: kind, stroke: COLOURS[kind], width: 1.6, value: figure, points: { show: axis.length < 40, size: 4 } });
    if (!spread) continue;
    bands.push({ series: [series.length, series.length + 1], fill: `${COLOURS[kind]}33` });
    const edge = { stroke: "transparent", points: { show: false }, class: "edge" };
    series.push({ ...edge }, { ...edge });
  }
  const rule = { stroke: "#8884", width: 1 };
  const ticks = { stroke: getComputedStyle($("charts")).color, grid: rule, ticks: rule, values: (_, all) => all.map((value) => round(value, 6)) };
  const options = {
    width: $("charts").clientWidth,
    height,
    series,
    bands,
    scales: { x: { time: false } },
    axes: [{ ...ticks, size: 28 }, { ...ticks, size: 62 }],
    cursor: { dataIdx: nearest, y: false, bind: { dblclick: () => unzoom } },
    hooks: { setSelect: [(chart) => chart.select.width && keepZoom(chart, number)] },
  };
  const chart = new uPlot(options, uPlot.join(curves.map(tableOf)), $("charts"));
  chart.whole = range ?? [chart.data[0][0], chart.data[0].at(-1)];
  zoom(chart, zooms[number] ?? range);
  return chart;
}

function keepZoom(chart, number) {
  const { left, width } = chart.select;
  zooms[number] = [left, left + width].map((place) => chart.posToVal(place, "x"));
}

const zoom = (chart, range) => range && range[0] < range[1] && chart.setScale("x", { min: range[0], max: range[1] });

function unzoom() {
  zooms = [];
  for (const chart of charts) zoom(chart, chart.whole);
}

const within = (place, size) => Math.max(0, Math.min(Math.floor(place), size - 1));

function choosePixel(event, on, { lines, samples }) {
  const box = event.target.getBoundingClientRect();
  const line = within(((event.clientY - box.top) / box.height) * lines, lines);
  pixel = { line, sample: within(((event.clientX - box.left) / box.width) * samples, samples), on };
  showSpectra();
}

function movePixel(event, on, { lines, samples }) {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [down, across] = ARROWS[event.key];
  const { line, sample } = pixel?.on === on ? pixel : { line: lines / 2, sample: samples / 2 };
  pixel = { line: within(line + down, lines), sample: within(sample + across, samples), on };
  showSpectra();
}

$("quicklook").onclick = (event) => choosePixel(event, "scene", scene);
$("quicklook").onkeydown = (event) => movePixel(event, "scene", scene);
$("estimate").onclick = (event) => choosePixel(event, "estimate", estimate);
$("estimate").onkeydown = (event) => movePixel(event, "estimate", estimate);
$("unzoom").onclick = unzoom;
new ResizeObserver(() => {
  for (const chart of charts) chart.setSize({ width: $("charts").clientWidth, height: chart.height });
}).observe($("charts"));
