// A decision is stored as [decision, the run's value at that time], so that a later run's table overrides it.
const DECISION_COLUMN = "review_decision";
const FORMULA = /^'*(?![-+]?[\d.,]+$)[-=+@\t\r]/; // as in csv_files.py
let storedDecisions = readStorage("decisions") ?? {};

function getDecision(row) {
  const runDecision = getValue(DECISION_COLUMN, row);
  const stored = storedDecisions[data.imageIds[row]];
  return stored && stored[1] === runDecision ? stored[0] : runDecision || null;
}

function setDecision(row, decision) {
  storedDecisions[data.imageIds[row]] = [decision, getValue(DECISION_COLUMN, row)];
  writeStorage("decisions", storedDecisions);
}

// An overridden decision must not apply again if a third run restores the value that it replaced.
function deleteOverriddenDecisions() {
  const rows = allRows.filter((row) => data.imageIds[row] in storedDecisions && storedDecisions[data.imageIds[row]][1] !== getValue(DECISION_COLUMN, row));
  for (const row of rows) delete storedDecisions[data.imageIds[row]];
  if (rows.length) writeStorage("decisions", storedDecisions);
}

function formatCsvCell(value) {
  const text = typeof value === "string" && FORMULA.test(value) ? `'${value}` : String(value ?? "");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// The file repeats the run's table, so that it can replace that table without changing a measurement.
function exportReview() {
  const header = ["file", DECISION_COLUMN, ...data.tableColumns.map(([, heading]) => heading)];
  const lines = allRows.map((row) => [getValue("file", row), getDecision(row), ...data.tableColumns.map(([column]) => getValue(column, row))]);
  const text = [header, ...lines].map((cells) => `${cells.map(formatCsvCell).join(",")}\r\n`).join("");
  createElement("a", "", { href: URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })), download: "review.csv" }).click();
}
