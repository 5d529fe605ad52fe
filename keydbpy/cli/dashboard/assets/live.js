// Fetches the page again and again, and changes only what differs, so that focus and choices stay.
import { localise } from "./times.js";

const EVERY_MS = 2000;
const STALE_MS = 3 * EVERY_MS;
const GIVE_UP_MS = 12000;

// A button must never come to mean something else under a finger, so its action is its identity.
const keyOf = (node) => `${node.nodeName} ${node.id ?? ""} ${node.getAttribute?.("formaction") ?? ""}`;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-still") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const twin = spare.get(keyOf(child))?.shift();
    if (twin) morph(twin, child);
    return twin ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  children.forEach((child, at) => {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  });
}

export function keepUpdating(afterUpdate) {
  const light = document.getElementById("live");
  const banner = document.getElementById("stale");
  let updated = new Date();
  let asked = null;
  let failure = "";
  let isPaused = false;

  function showState() {
    const isSlow = asked !== null && Date.now() - asked > STALE_MS - EVERY_MS;
    const why = failure || (isSlow ? "The server is slow to answer." : "");
    const words = why && `${why} What you see is from ${updated.toLocaleTimeString()}.`;
    if (banner.textContent !== words) banner.textContent = words;
    banner.hidden = !why;
    document.body.classList.toggle("is-stale", Boolean(why));
    light.textContent = isPaused ? "Paused" : why ? "Stale" : "Live";
    light.dataset.state = light.textContent.toLowerCase();
  }

  function show(page, response) {
    const problem = page.getElementById("problem");
    // The last good figures are worth more than an error, unless that has a remedy on it.
    if (response.status >= 500 && !page.getElementById("culprit") && !document.getElementById("problem")) {
      failure = `${problem?.querySelector("h1").textContent ?? "The dashboard has failed"}.`;
      return;
    }
    // The login has ended.
    if (response.redirected || !page.getElementById("sections")) return location.reload();
    const focused = document.activeElement;
    localise(page);
    document.title = page.title;
    for (const id of ["sections", "main"]) morph(document.getElementById(id), page.getElementById(id));
    if (document.activeElement !== focused && focused.isConnected) focused.focus({ preventScroll: true });
    [updated, failure] = [new Date(), ""];
    afterUpdate();
  }

  async function update() {
    if (asked !== null || isPaused || document.hidden) return;
    asked = Date.now();
    try {
      const options = { headers: { "X-Update": "1" }, signal: AbortSignal.timeout(GIVE_UP_MS) };
      const response = await fetch(location.href, options);
      show(new DOMParser().parseFromString(await response.text(), "text/html"), response);
    } catch {
      failure = "The dashboard does not answer.";
    }
    asked = null;
    showState();
  }

  light.hidden = false;
  light.addEventListener("click", () => {
    isPaused = !isPaused;
    showState();
    update();
  });
  document.addEventListener("visibilitychange", update);
  setInterval(() => (showState(), update()), EVERY_MS);
  showState();
}
