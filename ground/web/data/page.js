// The link's figures and the list of scenes, fetched again and again.

import { showScene } from "./scene.js";
import { $, address, amount, count, element, fetchJson, percent, standing } from "./text.js";

const PAUSE_MILLISECONDS = 700;
const items = new Map(); // by the scene's name
let scenes = [];
let chosen = null; // until a scene is chosen, the newest is shown

function linkRow(link, _, links) {
  const lost = Math.max(link.polls_sent - link.polls_heard, 0);
  const tiles = [
    [links.length > 1 ? link.station : "Link", link.state, link.trouble],
    ["Rate", amount(link.rate, "bit/s"), `${amount(link.received_bytes, "B")} received`],
    ["Losses", percent(lost, link.polls_sent), `of ${count(link.polls_sent, "poll")}; ${link.damaged_messages} damaged`],
    ["Retransmitted", amount(link.resent_bytes, "B"), ""],
    ["Waiting onboard", link.polls_heard ? amount(link.onboard_bytes, "B") : "unknown",
      link.polls_heard ? `${count(link.onboard_scenes, "scene")} in the spool` : ""],
  ].map(([name, figure, note]) =>
    element("div", {}, element("small", {}, name), element("strong", {}, figure), element("small", {}, note)));
  const row = element("div", { className: "link" }, ...tiles);
  row.dataset.state = link.state;
  return row;
}

function newItem(name) {
  const texts = element("span", {}, element("strong", {}, name), element("small", {}));
  const button = element("button", {}, element("img", { alt: "", loading: "lazy" }), texts);
  button.onclick = () => {
    chosen = name;
    showScenes();
  };
  return element("li", {}, button);
}

// Items are kept and changed in place, so that focus and loaded pictures outlive a refresh.
function showScenes() {
  const current = scenes.find((scene) => scene.name === chosen) ?? scenes[0] ?? null;
  for (const [name, item] of items) {
    if (!scenes.some((scene) => scene.name === name) && items.delete(name)) item.remove();
  }
  scenes.forEach((scene, place) => {
    if (!items.has(scene.name)) items.set(scene.name, newItem(scene.name));
    const item = items.get(scene.name);
    const [image, source] = [item.querySelector("img"), address("thumbnail.png", { scene: scene.name, v: scene.version })];
    if (!scene.problem && image.complete && image.getAttribute("src") !== source) image.src = source;
    item.querySelector("small").textContent = standing(scene);
    item.firstChild.ariaCurrent = scene === current;
    if ($("scenes").children[place] !== item) $("scenes").insertBefore(item, $("scenes").children[place]);
  });
  $("nothing").hidden = Boolean(current);
  $("nothing").textContent = $("find").value ? "No scene has such a name." : "No scene has come yet.";
  showScene(current);
}

async function refresh() {
  const status = await fetchJson("status", { find: $("find").value }).catch(() => null);
  setTimeout(refresh, PAUSE_MILLISECONDS);
  $("offline").hidden = Boolean(status);
  if (!status) return;
  $("links").replaceChildren(...status.links.map(linkRow));
  scenes = status.scenes;
  const total = count(status.scene_count, "scene");
  $("count").textContent = scenes.length < status.scene_count ? `${scenes.length} of ${total}` : total;
  showScenes();
}

// Someone who works with a scene does not want the next one to take its place.
$("scene").onpointerdown = $("scene").onkeydown = () => (chosen = $("name").textContent);
refresh();
