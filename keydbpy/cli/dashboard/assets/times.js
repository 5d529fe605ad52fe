// Shows moments in the viewer's zone.
export const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneName = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" });
const two = (number) => String(number).padStart(2, "0");

function spell(date) {
  const day = `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
  return `${day} ${[date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":")}`;
}

function withZone(date) {
  const zone = zoneName.formatToParts(date).find((part) => part.type === "timeZoneName");
  return `${spell(date)} ${zone.value}`;
}

export function localise(root) {
  for (const element of root.querySelectorAll("[data-ms], [data-tip-ms]")) {
    const { ms, tipMs, tip } = element.dataset;
    const date = new Date(Number(ms ?? tipMs));
    if (isNaN(date)) continue;
    if (ms) element.textContent = withZone(date);
    else if (tip) element.querySelector("title").textContent = `${spell(date)}\n${tip}`;
    else element.title = withZone(date);
  }
  for (const element of root.querySelectorAll("[data-zone]")) {
    element.hidden = element.dataset.zone === ownZone;
  }
}
