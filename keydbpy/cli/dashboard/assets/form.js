// Previews a schedule while it is typed.
import { localise, ownZone } from "./times.js";

const PAUSE_MS = 150;

export function watchDefinition(form) {
  const schedule = form.querySelector("#when");
  const preview = form.querySelector("#preview");
  let timer, request;

  function mark(page) {
    for (const input of schedule.querySelectorAll(".field > input[id]")) {
      // A field that is still empty is no mistake yet.
      const error = input.value && page.querySelector(`[data-field="${input.name}"]`)?.textContent;
      document.getElementById(`error-${input.name}`).textContent = error || "";
      input.ariaInvalid = error ? "true" : null;
    }
  }

  async function update() {
    request?.abort();
    const { signal } = (request = new AbortController());
    const url = new URL(form.dataset.preview, location.href);
    for (const input of schedule.elements) {
      if (input.type !== "radio" || input.checked) url.searchParams.set(input.name, input.value);
    }
    try {
      const response = await fetch(url, { signal, headers: { "X-Update": "1" } });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!response.ok || response.redirected) throw new Error(response.statusText);
      localise(page);
      mark(page);
      preview.replaceChildren(...page.body.childNodes);
    } catch {
      if (!signal.aborted) preview.textContent = "No preview: the server cannot be asked.";
    }
  }

  form.querySelector("#zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
  if ("fresh" in form.dataset && !form.elements.tz.value) form.elements.tz.value = ownZone;
  schedule.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, PAUSE_MS);
  });
}
