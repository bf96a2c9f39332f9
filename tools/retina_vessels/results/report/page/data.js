// The embedded results. A row is an index into every column.
const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const allRows = [...data.imageIds.keys()];
const columnsByName = new Map(data.columns.map((column) => [column.column, column]));
const numericColumns = new Set(Object.keys(data.values).filter((name) => typeof data.values[name] === "string"));

function decodeNumbers(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return Array.from(new Float64Array(bytes.buffer), (value) => (Number.isNaN(value) ? null : value));
}

function getValue(column, row) {
  if (typeof data.values[column] === "string") data.values[column] = decodeNumbers(data.values[column]);
  return data.values[column]?.[row] ?? null;
}

// A failure's message starts with the file's name, which the page shows beside it.
function getMessage(row) {
  const [message, prefix] = [getValue("message", row) ?? "", `${getValue("file", row)}: `];
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}

// Text only ever enters the page through textContent.
function createElement(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const integerFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function formatValue(value) {
  if (typeof value !== "number") return value ?? "";
  return Number.isInteger(value) || Math.abs(value) >= 999.95 ? integerFormat.format(value) : value.toPrecision(4);
}

function describeColumn({ column, definition, unit, fit_for_paper: fit }) {
  return [`${column}: ${definition}`, unit && `Unit: ${unit}.`, fit && `Fit for a paper, on photographs: ${fit}.`].filter(Boolean).join(" ");
}
