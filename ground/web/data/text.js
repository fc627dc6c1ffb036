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

export function fidelity(scene) {
  if (scene.lossless) return "lossless";
  return scene.snr === null ? scene.fidelity : `SNR ${scene.snr.toFixed(1)} dB`;
}

export function standing(scene) {
  if (scene.complete) return `${fidelity(scene)}, ratio ${round(scene.ratio)}`;
  if (!scene.arriving) return scene.problem ?? "incomplete";
  const { held, size } = scene.arriving;
  return `arriving: ${size ? `${Math.floor((100 * held) / size)}% of ${amount(size, "B")}` : amount(held, "B")}`;
}
