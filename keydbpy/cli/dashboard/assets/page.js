// Pages work without scripts. These add the viewer's zone, updates, previews and shortcuts.
import { watchDefinition } from "./form.js";
import { keepUpdating } from "./live.js";
import { localise } from "./times.js";

function countChosen() {
  const all = document.getElementById("all");
  if (!all) return;
  const boxes = [...all.form.querySelectorAll("[name=job]")];
  const chosen = boxes.filter((box) => box.checked).length;
  all.checked = chosen === boxes.length;
  all.indeterminate = chosen > 0 && !all.checked;
  document.getElementById("how-many").textContent = chosen ? `${chosen} selected` : "Select all";
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "all") {
    for (const box of target.form.querySelectorAll("[name=job]")) box.checked = target.checked;
  }
  if (target.matches("#filters select")) target.form.requestSubmit();
  countChosen();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.key === "/" && search && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// A double click must not run a job twice. Going back to the page, or waiting, allows another.
let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (performance.now() - sentAt < 1000) event.preventDefault();
  else sentAt = performance.now();
});

localise(document);
countChosen();
if ("live" in document.body.dataset) keepUpdating(countChosen);
const definition = document.querySelector("form[data-preview]");
if (definition) watchDefinition(definition);
document.querySelector("[aria-invalid]")?.focus();
const rest = document.getElementById("go-on");
if (rest) location.replace(rest.href);
