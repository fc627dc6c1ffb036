// Elements and figures as text. Nothing on the page is ever parsed as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function fetchJson(path, query) {
  const response = await fetch(address(path, query));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const round = (value, digits = 3) => String(Number(value.toPrecision(digits)));
export const percent = (part, whole) => `${whole ? round((100 * part) / whole, 2) : 0}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function amount(value, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1) * 1.0005) / 3), 4);
  return `${round(value / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

export function duration(seconds) {
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  return count(Math.floor(seconds / size), unit);
}

// A list that is made again would lose the focus, a selection, and any click that is under way.
export function fill(list, rows, make) {
  const stamp = JSON.stringify(rows);
  if (list.dataset.stamp !== stamp) list.replaceChildren(...rows.flatMap(make));
  list.dataset.stamp = stamp;
}

function fidelity(scene) {
  const isExact = scene.lossless || scene.mask?.max_error_outside === 0;
  const quality = isExact ? "lossless" : scene.snr === null ? scene.fidelity : `SNR ${scene.snr.toFixed(1)} dB`;
  return scene.mask?.pixels ? `${quality} outside its mask` : quality;
}

function progress({ arriving: { held, size, quiet }, state }) {
  const part = size ? `${Math.floor((100 * held) / size)}% of ${amount(size, "B")}` : amount(held, "B");
  if (state !== "stalled") return `${state}: ${part}`;
  return `stalled at ${part}: nothing ${quiet === null ? "since the station started" : `for ${duration(quiet)}`}`;
}

export function standing(scene) {
  const flags = Object.keys(scene.warnings);
  if (scene.complete) return [...flags, fidelity(scene), `ratio ${scene.ratio.toFixed(2)}`].join(", ");
  return [...flags, scene.arriving ? progress(scene) : (scene.problem ?? "incomplete")].join(", ");
}
