// Keeps a live page up to date, without keeping the watched machine busy.

import { byId, setText } from "./dom.js";

/** @typedef {import("./view.js").View} View */

const LEAST_PAUSE = 1000;
/** A refresh is followed by a rest of this many times its own length. */
const REST_FACTOR = 5;

/** @param {string} state @param {string} label @param {string} explanation */
function showLiveState(state, label, explanation) {
  Object.assign(byId("live"), { hidden: false, className: state, title: explanation });
  setText("live", label);
}

/** @param {View} view */
async function fetchReport(view) {
  const query = new URLSearchParams({ pid: String(view.process.pid), heap: view.choices.heap });
  const response = await fetch(`data.json?${query}`, { cache: "no-store" });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {View} view */
export function followLive(view) {
  let paused = false;
  const showConnected = () => {
    if (paused) showLiveState("paused", "Paused", "Resume refreshing (p)");
    else showLiveState("running", "Live", "Pause refreshing (p)");
  };
  // New rows would drop a selection, or swallow a click that has begun.
  const inUse = () => getSelection()?.type === "Range" || document.querySelector("button:active");

  const refresh = async () => {
    const start = performance.now();
    if (!paused && !document.hidden) {
      const report = await fetchReport(view).catch((/** @type {Error} */ error) => {
        const explanation = `These are the last figures that came (${error.message.trim()})`;
        showLiveState("lost", "Disconnected", explanation);
      });
      if (report) showConnected();
      if (report && !paused && !inUse()) view.refresh(report);
    }
    setTimeout(refresh, Math.max(LEAST_PAUSE, REST_FACTOR * (performance.now() - start)));
  };

  byId("live").addEventListener("click", () => {
    paused = !paused;
    showConnected();
  });
  showConnected();
  setTimeout(refresh, LEAST_PAUSE);
}
