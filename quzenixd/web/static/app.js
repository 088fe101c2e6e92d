"use strict";
// Keeps the page fresh without losing the reader's place, and shows a run's output as it comes.

const REFRESH_MS = 5000;
const MOST_OUTPUT = 200000;
const byId = (id) => document.getElementById(id);
const served = new Map(); // region → its HTML as last served, to leave alone what has not changed
let refreshes = 0;
let following = null;

function replaceRegion(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  const kept = [...region.querySelectorAll("details[id], pre[id], select[id], input[id]")].map(
    ({ id, open, scrollTop, value }) => ({ id, open, scrollTop, value }),
  );
  region.replaceChildren(...fresh.childNodes);
  for (const { id, open, scrollTop, value } of kept) {
    const element = byId(id);
    if (!element) continue;
    if (open !== undefined) element.open = open;
    if (value !== undefined) element.value = value;
    element.scrollTop = scrollTop;
  }
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const turn = ++refreshes;
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    if (response.redirected) return location.assign(response.url); // the login has ended
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    page = null;
  }
  if (turn !== refreshes) return;
  const regions = [...(page?.querySelectorAll("[data-live]") ?? [])];
  byId("offline").hidden = regions.length > 0;
  if (!regions.length) return;
  document.title = page.title;
  if (regions.some(({ id }) => !byId(id))) return byId("main").replaceWith(page.getElementById("main"));
  const selection = getSelection();
  for (const fresh of regions) {
    const region = byId(fresh.id);
    const selecting = !selection.isCollapsed && region.contains(selection.anchorNode);
    if (selecting || served.get(fresh.id) === fresh.innerHTML) continue;
    served.set(fresh.id, fresh.innerHTML);
    replaceRegion(region, fresh);
  }
}

async function call(url, options) {
  const response = await fetch(url, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function say(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}

async function follow(runId, attempt = 0) {
  const [panel, output, state] = ["live", "live-output", "live-state"].map(byId);
  const mine = (following = {});
  panel.hidden = false;
  output.textContent = "";
  state.textContent = "Running…";
  panel.scrollIntoView({ block: "nearest" });
  let text = "";
  for (let offset = 0; ; ) {
    const more = await call(`${panel.dataset.api}/output?run=${runId}&attempt=${attempt}&offset=${offset}`);
    if (following !== mine) return;
    const atEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 8;
    text += (more.gap ? `\n${more.gap}\n` : "") + more.text;
    if (text.length > MOST_OUTPUT) text = "[only the end is shown: `quzenixd output` prints all that is kept]\n" + text.slice(-MOST_OUTPUT);
    if (more.text || more.gap) output.textContent = text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
    if (atEnd) output.scrollTop = output.scrollHeight;
    ({ attempt, offset } = more);
    if (more.done) {
      state.textContent = more.outcome === "success" ? "✓ Succeeded" : `✕ Ended: ${more.cause}`;
      return refresh();
    }
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.verb) return;
  event.preventDefault();
  try {
    const body = new URLSearchParams(new FormData(form));
    const answer = await call(`${form.dataset.api}/${form.dataset.verb}`, { method: "POST", body });
    say("");
    await Promise.all([refresh(), answer.run_id && follow(answer.run_id, answer.attempt)]);
  } catch (error) {
    say(error.message);
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.dataset.follow) follow(target.dataset.follow).catch((error) => say(error.message));
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());

(async () => {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh();
  }
})();
