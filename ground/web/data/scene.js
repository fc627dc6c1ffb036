// The chosen scene: its quicklook, a pixel's spectrum, and its files.

import { drawChart } from "./chart.js";
import { $, address, amount, count, element, fetchJson, round, standing } from "./text.js";

const COLOURS = ["red", "green", "blue"];
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
let scene = null; // as the status has it
let details = null;
let shown = ""; // what `details` were fetched for
let pixel = null;
let isLoading = false;

export async function showScene(next) {
  if (next?.name !== scene?.name) [details, pixel, shown] = [null, null, ""];
  scene = next;
  $("scene").hidden = !scene;
  if (!scene) return;
  $("name").textContent = scene.name;
  $("facts").textContent = factsOf(scene).filter(Boolean).join(" · ");
  $("content").hidden = Boolean(scene.problem) || !details;
  const wanted = JSON.stringify([scene.name, scene.version, scene.estimated_at, scene.stamp]);
  if (scene.problem || wanted === shown) return;
  shown = wanted;
  try {
    const fetched = await fetchJson("scene", { scene: scene.name });
    if (shown === wanted) showDetails(fetched);
  } catch {
    shown = ""; // its files were being replaced, and the next status brings another try
  }
}

function factsOf(scene) {
  if (scene.problem) return [standing(scene)];
  const shape = `${scene.lines} lines × ${scene.samples} samples × ${scene.bands} bands, ${scene.dtype}`;
  const size = `${amount(scene.bytes, "B")}, ${round(scene.rate ?? 0)} bits a sample`;
  return [shape, standing(scene), ...(scene.complete ? [size] : [`coded as ${scene.fidelity}`, ...gapsOf(scene)])];
}

function gapsOf({ coverage }) {
  const lines = (wanted) => coverage.reduce((sum, run) => sum + (kindOf(run) === wanted ? run.stop - run.start : 0), 0);
  const [some, none] = [lines("some"), lines("none")];
  return [some && `${count(some, "line")} short of a layer`, none && `${count(none, "line")} missing`];
}

const kindOf = ({ layers, missing }) => (!layers.length ? "none" : missing.length ? "some" : "whole");

function showDetails(fetched) {
  if (details?.axis.length !== fetched.axis.length) offerBands(fetched);
  details = fetched;
  $("content").hidden = false;
  $("coverage").replaceChildren(...scene.coverage.map(coverageBar));
  $("files").replaceChildren(...details.files.map(fileLink));
  if (!details.files.length) $("files").append(element("li", { className: "quiet" }, "No file is written yet."));
  $("fields").replaceChildren(
    ...details.fields.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]),
  );
  const frame = Math.max($("frames").selectedIndex, 0);
  $("frames").replaceChildren(...details.estimates.map((_, at) => new Option(`frame ${at + 1}`)));
  $("frames").selectedIndex = frame < details.estimates.length ? frame : 0;
  $("frames").hidden = details.estimates.length < 2;
  $("quicklook").style.aspectRatio = `${scene.samples} / ${scene.lines}`;
  loadQuicklook();
  showEstimate();
}

const chosenEstimate = () => details.estimates[$("frames").selectedIndex];
const sceneArea = () => ({ line: 0, sample: 0, lines: scene.lines, samples: scene.samples });

function showEstimate() {
  const file = chosenEstimate()?.file;
  const source = file && address("estimate.png", { scene: scene.name, file, v: scene.estimated_at });
  $("estimated").hidden = !file;
  if (file && $("estimate").getAttribute("src") !== source) $("estimate").src = source;
  showSpectrum();
}

function offerBands({ axis, axis_label: label, rgb }) {
  const name = (value, band) =>
    label === "band" ? `${band}` : `${band}: ${round(value, 4)}${label.endsWith("(nm)") ? " nm" : ""}`;
  COLOURS.forEach((colour, at) => {
    $(colour).replaceChildren(...axis.map((value, band) => new Option(name(value, band), band)));
    $(colour).value = rgb[at];
  });
  $("quicklook").removeAttribute("src");
  isLoading = false;
}

function coverageBar(run) {
  const { start, stop, missing } = run;
  const title = `lines ${start}:${stop}: ${missing.length ? `no ${missing.join(", ")}` : "complete"}`;
  const bar = element("div", { className: kindOf(run), title });
  bar.style.flexGrow = stop - start;
  return bar;
}

function fileLink([file, size]) {
  const link = element("a", { href: address("download", { scene: scene.name, file }) }, file);
  return element("li", {}, link, " ", element("small", {}, amount(size, "B")));
}

// One at a time, or a scene that changes faster than it decodes would never be shown.
function loadQuicklook() {
  if (isLoading || !details) return;
  const bands = Object.fromEntries(COLOURS.map((colour) => [colour, $(colour).value]));
  const source = address("quicklook.png", { scene: scene.name, ...bands, v: scene.version });
  isLoading = $("quicklook").getAttribute("src") !== source;
  if (isLoading) $("quicklook").src = source;
}

async function showSpectrum() {
  const [asked, estimate] = [pixel, chosenEstimate()];
  // An estimate that its scene has not guided shares neither its grid nor its units.
  const isMeasured = asked && (estimate?.is_guided || !asked.isOnEstimate);
  const isEstimated = asked && estimate && (estimate.is_guided || asked.isOnEstimate);
  mark($("pixel"), isMeasured && sceneArea());
  mark($("estimate-pixel"), isEstimated && estimate);
  if (!asked) {
    $("spectrum-title").textContent = "Click a pixel for its spectrum";
    return drawChart($("spectrum"), [], "");
  }
  const query = { scene: scene.name, line: asked.line, sample: asked.sample, file: isEstimated ? estimate.file : "" };
  const answer = await fetchJson("spectrum", query).catch(() => null);
  if (asked !== pixel || !answer) return;
  const curves = [
    { ...details, name: "measured", kind: "measured", values: isMeasured ? answer.values : [] },
    { ...estimate, name: "DDSR estimate", kind: "estimated", values: answer.estimate },
  ].filter((curve) => curve.values.some((value) => value !== null));
  const isShort = isMeasured && answer.layers < answer.expected;
  const remark = isShort ? `, ${answer.layers} of ${answer.expected} layers` : curves.length ? "" : ", no data";
  $("spectrum-title").textContent = `Line ${asked.line}, sample ${asked.sample}${remark}`;
  drawChart($("spectrum"), curves, curves[0]?.axis_label);
}

// `area` is an image's size, and the scene's line and sample at which it starts.
function mark(marker, area) {
  marker.hidden = !area;
  if (!area) return;
  marker.style.left = `${(100 * (pixel.sample - area.sample + 0.5)) / area.samples}%`;
  marker.style.top = `${(100 * (pixel.line - area.line + 0.5)) / area.lines}%`;
}

const within = (place, size) => Math.max(0, Math.min(Math.floor(place), size - 1));

function choosePixel(event, area) {
  const box = event.target.getBoundingClientRect();
  const at = (share, size) => within(share * size, size);
  pixel = {
    line: area.line + at((event.clientY - box.top) / box.height, area.lines),
    sample: area.sample + at((event.clientX - box.left) / box.width, area.samples),
    isOnEstimate: event.target === $("estimate"),
  };
  showSpectrum();
}

$("quicklook").onclick = (event) => choosePixel(event, sceneArea());
$("quicklook").onkeydown = (event) => {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [down, across] = ARROWS[event.key];
  const { line, sample } = pixel ?? { line: scene.lines / 2, sample: scene.samples / 2 };
  pixel = { line: within(line + down, scene.lines), sample: within(sample + across, scene.samples) };
  showSpectrum();
};
$("estimate").onclick = (event) => choosePixel(event, chosenEstimate());
$("frames").onchange = showEstimate;
$("quicklook").onload = () => {
  isLoading = false;
  loadQuicklook();
};
$("quicklook").onerror = () => {
  [isLoading, shown] = [false, ""];
  $("quicklook").removeAttribute("src");
};
for (const colour of COLOURS) $(colour).onchange = loadQuicklook;
