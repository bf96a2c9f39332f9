// A histogram of each numeric column in the table, for each modality.
const MAX_BIN_COUNT = 31;
let charts = [];

function getModality(row) {
  const bundle = getValue("bundle", row);
  return bundle ? (data.bundleTitles[bundle] ?? bundle) : "Your masks";
}

const isUnacceptedSuspect = (row) => getValue("status", row) === "suspect" && getDecision(row) !== "accepted";

function computeQuantile(sorted, fraction) {
  const index = (sorted.length - 1) * fraction;
  return sorted[Math.floor(index)] + (index % 1) * (sorted[Math.ceil(index)] - sorted[Math.floor(index)]);
}

const sortValues = (column, rows) => new Float64Array(rows.map((row) => getValue(column, row))).sort();

function formatMedian(values) {
  if (!values.length) return "only suspect images";
  const [first, median, third] = [0.25, 0.5, 0.75].map((fraction) => formatValue(computeQuantile(values, fraction)));
  return `median ${median}${values.length > 1 ? ` (IQR ${first}–${third})` : ""}, n = ${formatValue(values.length)}`;
}

function createBar(column, modality, rows, maxCount) {
  if (!rows.length) return createElement("span");
  const values = sortValues(column, rows);
  const range = { column, modality, low: values[0], high: values.at(-1) };
  const title = `${formatRange(range)}: ${formatValue(rows.length)} ${rows.length > 1 ? "images" : "image"}`;
  const bar = createElement("button", "", { title, ariaLabel: title, onclick: () => selectRange(range) });
  bar.style.setProperty("--height", `${Math.max(5, (100 * rows.length) / maxCount)}%`);
  bar.style.setProperty("--suspect-part", `${(100 * rows.filter(isUnacceptedSuspect).length) / rows.length}%`);
  return bar;
}

function createChart(description, modality, rows) {
  const { column, title } = description;
  const values = sortValues(column, rows);
  const [low, high] = [values[0], values.at(-1)];
  const toFraction = (value) => (high > low ? (value - low) / (high - low) : 0.5);
  const bins = Array.from({ length: Math.min(MAX_BIN_COUNT, 2 * Math.ceil(Math.sqrt(rows.length) / 2) + 7) }, () => []);
  for (const row of rows) bins[Math.min(bins.length - 1, Math.floor(toFraction(getValue(column, row)) * bins.length))].push(row);
  const maxCount = Math.max(...bins.map((bin) => bin.length));

  const [figure, marker] = [createElement("figure"), createElement("i")];
  const [bars, axis] = [createElement("div", "", { className: "bars" }), createElement("small", "", { className: "axis" })];
  bars.append(...bins.map((bin) => createBar(column, modality, bin, maxCount)), marker);
  axis.append(createElement("span", formatValue(low)), createElement("span", formatValue(high)));
  const median = createElement("small", formatMedian(sortValues(column, rows.filter((row) => !isUnacceptedSuspect(row)))), { className: "median" });
  const definition = describeColumn(modality === "Photographs" ? description : { ...description, fit_for_paper: null });
  figure.append(createElement("figcaption", title, { title: definition }), median, bars, axis, createElement("small", definition));
  charts.push({ column, modality, marker, toFraction });
  return figure;
}

function drawCharts(rows) {
  charts = [];
  const columns = listShownColumns().filter(({ column }) => numericColumns.has(column));
  const chartedRows = rows.filter((row) => getDecision(row) !== "excluded" && getValue("status", row) !== "failed");
  const elements = [...Map.groupBy(chartedRows, getModality)].sort(([a], [b]) => a.localeCompare(b)).flatMap(([modality, modalityRows]) => [
    createElement("h3", modality),
    ...columns.flatMap((description) => {
      const filledRows = modalityRows.filter((row) => getValue(description.column, row) !== null);
      return filledRows.length ? createChart(description, modality, filledRows) : [];
    }),
  ]);
  getElement("charts").replaceChildren(...elements);
  markRowInCharts(selectedRow);
}

function markRowInCharts(row) {
  for (const { column, modality, marker, toFraction } of charts) {
    const value = getValue(column, row);
    marker.hidden = value === null || modality !== getModality(row);
    marker.style.left = `${100 * Math.min(1, Math.max(0, toFraction(value)))}%`;
  }
}
