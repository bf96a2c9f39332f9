// Which rows the table lists, and in what order.
const STATUSES = ["failed", "suspect", "ok"];
const FILTERS = {
  statuses: { containerId: "status-filters", options: STATUSES.toReversed(), getOption: (row) => getValue("status", row) },
  decisions: { containerId: "decision-filters", options: ["unreviewed", "accepted", "excluded"], getOption: (row) => getDecision(row) ?? "unreviewed" },
};
const collator = new Intl.Collator(undefined, { numeric: true });
const searchColumns = ["file", "message", ...data.tableColumns.map(([column]) => column).filter((column) => !numericColumns.has(column))];
const searchTexts = allRows.map((row) => searchColumns.map((column) => getValue(column, row)).join("\n").toLowerCase());
let unrangedRows = []; // the charts keep all their bars while one of them filters the table

// An empty value is last in both directions.
function compareValues(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

// The order by status is worst first, and within a status by quality score.
function sortRows(rows) {
  const isByStatus = state.sortBy === "status";
  const keys = allRows.map((row) => getValue(isByStatus ? "quality_score" : state.sortBy, row));
  const ranks = allRows.map((row) => (isByStatus ? STATUSES.indexOf(getValue("status", row)) : 0));
  return rows.toSorted((a, b) => state.direction * (ranks[a] - ranks[b]) || compareValues(keys[a], keys[b], state.direction));
}

// Whether the query is the row's name, with or without its directories and suffix.
function isExactMatch(row, query) {
  const path = `/${getValue("file", row).toLowerCase()}`;
  return [path, path.replace(/\.[^./]*$/, "")].some((name) => name.endsWith(`/${query}`));
}

function isInRange(row) {
  const { column, modality, low, high } = state.range;
  const value = getValue(column, row);
  return value !== null && value >= low && value <= high && getModality(row) === modality && getDecision(row) !== "excluded";
}

function formatRange({ column, modality, low, high }) {
  return `${modality}, ${column} ${formatValue(low)}${high > low ? ` to ${formatValue(high)}` : ""}`;
}

function selectRange(range) {
  updateListing({ range });
  scrollTo(0, 0);
}

function drawFilters() {
  for (const [key, { containerId, getOption }] of Object.entries(FILTERS)) {
    const rowsByOption = Map.groupBy(allRows, getOption);
    for (const button of getElement(containerId).children) {
      button.textContent = `${formatValue(rowsByOption.get(button.value)?.length ?? 0)} ${button.value}`;
      button.ariaPressed = state[key].includes(button.value);
    }
  }
  getElement("row-count").textContent = `${formatValue(listedRows.length)} of ${formatValue(allRows.length)} images`;
  Object.assign(getElement("clear-range"), { hidden: !state.range, textContent: state.range && `${formatRange(state.range)} ×` });
}

// Selects `preferredRow` if it is listed, and otherwise the first row that has an image.
function updateListing(changes, preferredRow = null) {
  updateState(changes);
  const query = state.query.trim().toLowerCase();
  const passesFilters = (row) => Object.entries(FILTERS).every(([key, { getOption }]) => !state[key].length || state[key].includes(getOption(row)));
  unrangedRows = allRows.filter((row) => searchTexts[row].includes(query) && passesFilters(row));
  const sortedRows = sortRows(state.range ? unrangedRows.filter(isInRange) : unrangedRows);
  const { true: exactRows = [], false: otherRows = [] } = Object.groupBy(sortedRows, (row) => query !== "" && isExactMatch(row, query));
  listedRows = [...exactRows, ...otherRows];

  if (getElement("search").value !== state.query) getElement("search").value = state.query;
  drawFilters();
  markSortedHeading();
  drawCharts(unrangedRows);
  scroller.scrollTop = 0;
  const firstIndex = query || state.sortBy !== "status" ? 0 : listedRows.findIndex((row) => getValue("preview", row));
  selectIndex(listedRows.includes(preferredRow) ? listedRows.indexOf(preferredRow) : firstIndex);
}

for (const [key, { containerId, options }] of Object.entries(FILTERS)) {
  for (const option of options) {
    const onclick = () => updateListing({ [key]: toggleItem(state[key], option) });
    getElement(containerId).append(createElement("button", "", { value: option, className: option, onclick }));
  }
}
getElement("search").oninput = (event) => updateListing({ query: event.target.value }, event.target.value ? null : selectedRow);
getElement("clear-range").onclick = () => updateListing({ range: null }, selectedRow);
getElement("reset").onclick = () => updateListing(DEFAULT_LISTING);
