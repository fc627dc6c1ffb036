// The chosen scene: its state, its pictures and its files.

import { followPixel } from "./spectrum.js";
import { $, address, amount, count, element, fetchJson, fill, percent, round, standing } from "./text.js";

const COLOURS = ["red", "green", "blue"];
let scene = null; // as the status has it
let details = null;
let shown = ""; // what `details` were fetched for
let isLoading = false;
let isListing = false;

export async function showScene(next) {
  if (next?.name !== scene?.name) forget();
  scene = next;
  $("scene").hidden = !scene;
  document.title = scene ? `${scene.sent_as} · cubelink station` : "cubelink station";
  if (!scene) return;
  $("scene").dataset.name = scene.name;
  $("name").textContent = scene.sent_as;
  $("facts").textContent = factsOf(scene).filter(Boolean).join(" · ");
  fill($("warnings"), Object.values(scene.warnings), (text) => element("li", {}, text));
  $("content").hidden = $("header").hidden = Boolean(scene.problem) || !details;
  showCoverage(scene.coverage ?? []);
  showFiles();
  const wanted = JSON.stringify([scene.name, scene.version, scene.estimated_at]);
  if (scene.problem || wanted === shown) return;
  shown = wanted;
  try {
    const fetched = await fetchJson("scene", { scene: scene.name });
    if (shown === wanted) showDetails(fetched);
  } catch {
    shown = ""; // its files were being replaced, and the next status brings another try
  }
}

function forget() {
  [details, shown] = [null, ""];
  $("gone").textContent = "";
  fill($("files"), [], fileLink);
  followPixel(null);
}

function factsOf(scene) {
  if (scene.problem) return [standing(scene)];
  const shape = `${scene.lines} lines × ${scene.samples} samples × ${scene.bands} bands, ${scene.dtype}`;
  const mask = scene.mask && `${percent(scene.mask.pixels, scene.lines * scene.samples)} masked`;
  if (scene.complete) return [shape, standing(scene), `${amount(scene.bytes, "B")}, ${scene.rate.toFixed(3)} bits a sample`, mask];
  const [some, none] = ["some", "none"].map((kind) => linesOf(scene.coverage, (run) => kindOf(run) === kind));
  const gaps = [some && `${count(some, "line")} short of a layer`, none && `${count(none, "line")} missing`];
  return [shape, standing(scene), `coded as ${scene.fidelity}`, ...gaps, mask];
}

const kindOf = ({ layers, missing }) => (!layers.length ? "none" : missing.length ? "some" : "whole");
const linesOf = (coverage, counts) => coverage.filter(counts).reduce((sum, run) => sum + run.stop - run.start, 0);

function gapText(run) {
  const lack = { none: "missing", some: `no ${run.missing.join(", ")}`, whole: "complete" }[kindOf(run)];
  return `lines ${run.start}:${run.stop}: ${lack}`;
}

function showCoverage(coverage) {
  const gaps = coverage.filter((run) => kindOf(run) !== "whole");
  const layers = (scene.layer_names ?? []).map((name, at) => {
    const lines = linesOf(coverage, (run) => !run.missing.includes(name));
    const held = lines === scene.lines ? "all lines" : `${lines.toLocaleString("en")} of ${count(scene.lines, "line")}`;
    const snr = scene.layers?.[at].snr;
    return [name, amount(scene.layer_bytes[name], "B"), held, snr ? `SNR ${snr.toFixed(1)} dB` : ""];
  });
  [$("gapping").hidden, $("layering").hidden] = [!gaps.length, !layers.length];
  fill($("gaps"), gaps, (run) => element("li", {}, element("span", { className: `key ${kindOf(run)}` }), gapText(run)));
  fill($("layers"), layers, (cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  fill($("coverage"), coverage, (run) => {
    const bar = element("div", { className: kindOf(run), title: gapText(run) });
    bar.style.flexGrow = run.stop - run.start;
    return bar;
  });
}

// The folder changes with no packet coming: partial cubes are written late, and people move files away.
async function showFiles() {
  if (isListing) return;
  const { name } = scene;
  isListing = true;
  const files = await fetchJson("files", { scene: name }).catch(() => null);
  isListing = false;
  if (files && name === scene?.name) fill($("files"), files.length ? files : [[]], fileLink);
}

function fileLink([file, size]) {
  if (!file) return element("li", { className: "quiet" }, "The folder has no file of it.");
  const href = address("download", { scene: scene.name, file });
  const link = element("a", { href, download: "" }, file);
  link.onclick = async (event) => {
    event.preventDefault();
    const { ok } = await fetch(href, { method: "HEAD" });
    $("gone").textContent = ok ? "" : `${file} is no longer in the folder.`;
    if (ok) element("a", { href, download: "" }).click();
  };
  return element("li", {}, link, " ", element("small", {}, amount(size, "B")));
}

function showDetails(fetched) {
  if (details?.axis.length !== fetched.axis.length) offerBands(fetched);
  details = fetched;
  $("content").hidden = $("header").hidden = false;
  $("masking").hidden = $("mask-key").hidden = !scene.mask;
  fill($("fields"), details.fields, ([key, value]) => [element("dt", {}, key), element("dd", {}, value)]);
  const depths = scene.layer_names.slice(0, -1).map((name, at) => [at ? `up to ${name}` : name, at + 1]);
  offer($("depth"), [["all", scene.layer_names.length], ...depths]);
  offer($("frames"), details.estimates.map(({ number, file }) => [`frame ${number}`, file]));
  $("frames").hidden = details.estimates.length < 2;
  $("quicklook").style.aspectRatio = `${scene.samples} / ${scene.lines}`;
  loadQuicklook();
  showEstimate();
}

// The choice stays while it is still on offer.
function offer(select, options) {
  const earlier = select.selectedOptions[0]?.text;
  fill(select, options, ([text, value]) => new Option(text, value, false, text === earlier));
}

function showEstimate() {
  const estimate = details.estimates[$("frames").selectedIndex];
  const source = estimate && address("estimate.png", { scene: scene.name, file: estimate.file, v: scene.estimated_at });
  $("estimated").hidden = !estimate;
  if (estimate && $("estimate").getAttribute("src") !== source) $("estimate").src = source;
  const sharpened = estimate?.is_sharpened && `Sharpened ${round(estimate.scale)}× by an RGB frame: an estimate`;
  $("estimate-caption").textContent = `${sharpened || "DDSR estimate from an RGB frame"}, not measured`;
  followPixel(scene, estimate, $("depth").value);
}

function offerBands({ axis, axis_label: label, rgb }) {
  const name = (value, band) =>
    label === "band" ? `${band}` : `${band}: ${round(value, 4)}${label.endsWith("(nm)") ? " nm" : ""}`;
  COLOURS.forEach((colour, at) => {
    $(colour).replaceChildren(...axis.map((value, band) => new Option(name(value, band), band)));
    $(colour).value = rgb[at];
  });
  $("depth").selectedIndex = 0;
  $("quicklook").removeAttribute("src");
  isLoading = false;
}

// One at a time, or a scene that changes faster than it decodes would never be shown.
function loadQuicklook() {
  if (isLoading || !details) return;
  const bands = Object.fromEntries(COLOURS.map((colour) => [colour, $(colour).value]));
  const shows = { layers: $("depth").value, mask: Number($("mask").checked) };
  const source = address("quicklook.png", { scene: scene.name, ...bands, ...shows, v: scene.version });
  isLoading = $("quicklook").getAttribute("src") !== source;
  if (isLoading) $("quicklook").src = source;
}

$("frames").onchange = showEstimate;
$("depth").onchange = () => {
  loadQuicklook();
  showEstimate();
};
$("quicklook").onload = () => {
  isLoading = false;
  loadQuicklook();
};
$("quicklook").onerror = () => {
  [isLoading, shown] = [false, ""];
  $("quicklook").removeAttribute("src");
};
for (const id of [...COLOURS, "mask"]) $(id).onchange = loadQuicklook;
