// Spectra as lines in an SVG element.

import { round } from "./text.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [54, 470, 22, 212];

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function scale(values, from, to) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (low === high) [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const decade = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = decade * [1, 2, 5, 10].find((factor) => (high - low) / (factor * decade) <= 6.01);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
  return { ticks, place: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

// Each curve has a `name`, a `kind`, an `axis`, `values` (null for no data) and the `breaks` in its axis.
export function drawChart(svg, curves, label) {
  const known = curves.flatMap((curve) => curve.values).filter((value) => value !== null);
  svg.replaceChildren();
  if (!known.length) return;
  const x = scale(curves.flatMap((curve) => curve.axis), LEFT, RIGHT);
  const y = scale(known, BOTTOM, TOP);
  for (const tick of y.ticks) {
    svg.append(shape("line", { x1: LEFT, x2: RIGHT, y1: y.place(tick), y2: y.place(tick) }));
    svg.append(shape("text", { x: LEFT - 6, y: y.place(tick) + 4, "text-anchor": "end" }, round(tick, 6)));
  }
  for (const tick of x.ticks) {
    svg.append(shape("line", { x1: x.place(tick), x2: x.place(tick), y1: TOP, y2: BOTTOM }));
    svg.append(shape("text", { x: x.place(tick), y: BOTTOM + 16, "text-anchor": "middle" }, round(tick, 6)));
  }
  svg.append(shape("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 33, "text-anchor": "middle" }, label));
  curves.forEach(({ name, kind, axis, values, breaks }, number) => {
    const steps = values.map((value, band) => {
      const isFirst = band === 0 || values[band - 1] === null || breaks.includes(band);
      return value === null ? "" : `${isFirst ? "M" : "L"}${x.place(axis[band])},${y.place(value)}h0`;
    });
    svg.append(shape("path", { class: kind, d: steps.join("") }));
    svg.append(shape("text", { class: kind, x: LEFT + 90 * number, y: 12 }, name));
  });
}
