// The review's commands, the keyboard, and the first display.
const CHART_DELAY_MS = 200; // so that a quick series of decisions redraws the charts once
const SELECTION_OFFSETS = { arrowdown: 1, j: 1, arrowup: -1, k: -1 };
const SHORTCUT_IDS = { a: "accept", x: "exclude", u: "undecide", v: "show-layers", r: "red-free", f: "enlarge", z: "zoom-fit", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" };
let chartTimer;

// A decided row stays listed until the filters change, so that Up returns to it.
function decideSelectedRow(decision) {
  if (selectedRow === null) return;
  setDecision(selectedRow, decision);
  drawFilters();
  selectIndex(listedRows.indexOf(selectedRow) + (decision ? 1 : 0));
  clearTimeout(chartTimer);
  chartTimer = setTimeout(() => drawCharts(unrangedRows), CHART_DELAY_MS);
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.closest("#chooser")) return;
  const key = event.key.toLowerCase();
  const isSearching = event.target === getElement("search");
  const control = getElement(SHORTCUT_IDS[key] ?? `layer-${key}`);
  if (isSearching && ["enter", "escape"].includes(key)) event.target.blur();
  else if (isSearching && !["arrowdown", "arrowup"].includes(key)) return;
  else if (key in SELECTION_OFFSETS) moveSelection(SELECTION_OFFSETS[key]);
  else if (key === "/") {
    getElement("search").focus();
    getElement("search").select();
  } else if (!control) return;
  else if (!event.repeat) control.click(); // a held key must not decide images unseen
  event.preventDefault();
}

getElement("accept").onclick = () => decideSelectedRow("accepted");
getElement("exclude").onclick = () => decideSelectedRow("excluded");
getElement("undecide").onclick = () => decideSelectedRow(null);
getElement("export").onclick = exportReview;
document.onkeydown = handleKey;
window.onstorage = ({ key }) => {
  if (key !== getStorageKey("decisions")) return;
  storedDecisions = readStorage("decisions") ?? {}; // from another tab
  drawFilters();
  drawRows();
};

deleteOverriddenDecisions();
updateViewer({});
drawHeader();
updateListing({}, data.imageIds.indexOf(state.selectedId));
