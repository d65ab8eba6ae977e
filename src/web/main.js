// Starts the page, and draws all of it whenever the data or a choice changes.

import { connectControls } from "./controls.js";
import { byId } from "./dom.js";
import { Flame } from "./flame.js";
import { renderLeaks, renderRetainers } from "./leaks.js";
import { followLive } from "./live.js";
import { renderCollectors, renderResidency, renderSizes, renderThreads } from "./panels.js";
import { renderSites } from "./sites.js";
import { renderSummary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { View } from "./view.js";

const timeline = new Timeline();
/** @type {Flame | undefined} */
let flame;

/** @param {View} view */
function renderPage(view) {
  const { heap, process } = view;
  renderSummary(view);
  timeline.render(process.timeline);
  for (const id of ["flame", "sites", "leaks", "retainers", "sizes"]) byId(id).hidden = !heap;
  if (heap) {
    flame = flame ?? new Flame(view, heap);
    flame.render(heap);
    renderSites(view, heap);
    renderLeaks(view, heap);
    renderRetainers(view, heap);
    renderSizes(heap);
  }
  renderResidency(process);
  renderThreads(view);
  renderCollectors(process);
  for (const link of byId("sections").querySelectorAll("button")) {
    link.hidden = byId(link.value).hidden;
  }
}

function startPage() {
  const view = new View(JSON.parse(byId("data").textContent ?? ""), renderPage);
  connectControls(view);
  renderPage(view);
  if (view.report.live) followLive(view);
  performance.mark("drawn");
}

startPage();
