// The link's figures and the list of scenes, fetched again and again.

import { showScene } from "./scene.js";
import { $, address, amount, count, element, fetchJson, percent, standing } from "./text.js";

const PAUSE_MILLISECONDS = 700;
const items = new Map(); // by the scene's name
let status = null;
let turn = 0; // of the latest request, whose answer alone counts
let timer = null;

// The address holds the choice. Until there is one, the newest scene is shown.
const chosen = () => new URLSearchParams(location.search).get("scene");

function linkRow(link, _, links) {
  const lost = Math.max(link.polls_sent - link.polls_heard, 0);
  const tiles = [
    [links.length > 1 ? link.station : "Link", link.state, link.trouble],
    ["Rate", amount(link.rate, "bit/s"), `${amount(link.received_bytes, "B")} received`],
    ["Losses", percent(lost, link.polls_sent), `of ${link.polls_sent.toLocaleString("en")} counted; ${link.damaged_messages} damaged`],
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
  const texts = element("span", {}, element("strong", {}), element("small", {}));
  const button = element("button", {}, element("img", { alt: "", loading: "lazy" }), texts);
  button.onclick = () => {
    if (name !== chosen()) history.pushState(null, "", address("", { scene: name }));
    showScenes();
  };
  return element("li", {}, button);
}

// Items are kept and changed in place, so that focus and loaded pictures outlive a refresh.
function showScenes() {
  const { scenes } = status;
  const current = chosen() === null ? scenes[0] : [...scenes, status.chosen].find((scene) => scene?.name === chosen());
  for (const [name, item] of items) {
    if (!scenes.some((scene) => scene.name === name) && items.delete(name)) item.remove();
  }
  scenes.forEach((scene, place) => {
    if (!items.has(scene.name)) items.set(scene.name, newItem(scene.name));
    const item = items.get(scene.name);
    const [image, source] = [item.querySelector("img"), address("thumbnail.png", { scene: scene.name, v: scene.version })];
    if (!scene.problem && image.complete && image.getAttribute("src") !== source) image.src = source;
    item.querySelector("strong").textContent = scene.sent_as;
    item.classList.toggle("warned", Object.keys(scene.warnings).length > 0 || scene.state === "stalled");
    item.querySelector("small").textContent = standing(scene);
    item.firstChild.ariaCurrent = scene === current;
    if ($("scenes").children[place] !== item) $("scenes").insertBefore(item, $("scenes").children[place]);
  });
  $("nothing").hidden = Boolean(current);
  const absent = $("find").value ? "No scene has such a name." : "No scene has come yet.";
  $("nothing").textContent = chosen() === null ? absent : `The folder has no scene ${chosen()}.`;
  showScene(current ?? null);
}

async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  const answer = await fetchJson("status", { find: $("find").value, scene: chosen() ?? "" }).catch(() => null);
  if (own !== turn) return;
  timer = setTimeout(refresh, PAUSE_MILLISECONDS);
  $("offline").hidden = Boolean(answer);
  if (!answer) return;
  status = answer;
  $("links").replaceChildren(...status.links.map(linkRow));
  const [listed, total] = [status.scenes.length, count(status.scene_count, "scene")];
  $("count").textContent = listed < status.scene_count ? `${listed} of ${total}` : total;
  showScenes();
}

// Someone who works with a scene does not want the next one to take its place.
$("scene").onpointerdown = $("scene").onkeydown = () => {
  if (chosen() === null) history.replaceState(null, "", address("", { scene: $("scene").dataset.name }));
};
$("find").oninput = window.onpopstate = refresh;
refresh();
