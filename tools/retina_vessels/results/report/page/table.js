// Only the rows in view are in the page, so a cohort of any size scrolls alike.
const ROW_HEIGHT = 38;
const COLUMN_WIDTHS = { file: 190, status: 72, message: 320 };
const scroller = getElement("scroller");
let listedRows = [];
let selectedRow = null;

function listShownColumns() {
  const names = ["file", "status", ...(state.columns ?? ["quality_score", ...data.defaultColumns, "message"])];
  return names.map((name) => columnsByName.get(name)).filter(Boolean);
}

function createCell(column, row) {
  const value = getValue(column, row);
  const cell = createElement("td", "", { title: value ?? "", className: numericColumns.has(column) ? "number" : "" });
  if (column === "file") {
    const nameStart = value.lastIndexOf("/") + 1;
    for (const [tag, text] of [["div", value.slice(nameStart)], ["small", value.slice(0, nameStart)]]) {
      cell.appendChild(createElement(tag, "", { className: "path" })).append(createElement("bdi", text));
    }
  } else if (column === "status") {
    cell.append(createElement("div", value, { className: value }), createElement("small", getDecision(row), { className: getDecision(row) ?? "" }));
  } else {
    cell.append(column === "message" ? createElement("div", getMessage(row), { className: "wrapped" }) : formatValue(value));
  }
  return cell;
}

function drawRows() {
  const first = Math.max(0, Math.min(listedRows.length, Math.floor(scroller.scrollTop / ROW_HEIGHT)) - 3);
  const visibleRows = listedRows.slice(first, first + Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 6);
  const createSpacer = (rowCount) => createElement("tr", "", { style: `height: ${rowCount * ROW_HEIGHT}px` });
  const columns = listShownColumns();
  const lines = visibleRows.map((row) => {
    const line = createElement("tr", "", { onclick: () => selectRow(row), ariaSelected: row === selectedRow });
    line.append(...columns.map(({ column }) => createCell(column, row)));
    return line;
  });
  scroller.querySelector("tbody").replaceChildren(createSpacer(first), ...lines, createSpacer(listedRows.length - first - visibleRows.length));
}

function markSortedHeading() {
  for (const heading of scroller.querySelectorAll("th")) {
    heading.ariaSort = heading.dataset.column !== state.sortBy ? null : state.direction > 0 ? "ascending" : "descending";
  }
}

// Wide enough for the heading's three lines, and for the longest number, which is the smallest or the largest.
function computeNumberWidth({ column, title }) {
  const values = sortValues(column, allRows.filter((row) => getValue(column, row)));
  return Math.max(70, 2.6 * title.length, ...[values[0], values.at(-1)].map((value) => 14 + 8 * formatValue(value).length));
}

function drawHeader() {
  const line = createElement("tr");
  for (const description of listShownColumns()) {
    const { column, title } = description;
    const width = COLUMN_WIDTHS[column] ?? (numericColumns.has(column) ? computeNumberWidth(description) : 110);
    const heading = createElement("th", "", { title: describeColumn(description), className: numericColumns.has(column) ? "number" : "", style: `width: ${width}px` });
    const showDefinition = () => (getElement("definition").textContent = heading.title);
    const onclick = () => updateListing({ direction: state.sortBy === column ? -state.direction : 1, sortBy: column });
    heading.dataset.column = column;
    line.appendChild(heading).append(createElement("button", title, { onclick, onfocus: showDefinition, onpointerenter: showDefinition }));
  }
  scroller.querySelector("thead").replaceChildren(line);
  markSortedHeading();
}

function selectRow(row) {
  selectedRow = row;
  updateState({ selectedId: data.imageIds[row] });
  getElement("accept").ariaPressed = getDecision(row) === "accepted";
  getElement("exclude").ariaPressed = getDecision(row) === "excluded";
  getElement("position").textContent = `${formatValue(listedRows.indexOf(row) + 1)} of ${formatValue(listedRows.length)}`;
  drawRows();
  showImage(row);
  markRowInCharts(row);
}

const getVisibleHeight = () => scroller.clientHeight - scroller.querySelector("thead").offsetHeight;

function selectIndex(index) {
  index = Math.max(0, Math.min(listedRows.length - 1, index));
  drawRows(); // gives the table its height, so that it can scroll that far
  scroller.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(scroller.scrollTop, (index + 1) * ROW_HEIGHT - getVisibleHeight()));
  selectRow(listedRows[index] ?? null);
}

// From a selection that was scrolled out of view, the next row is the first one in view.
function moveSelection(offset) {
  const index = listedRows.indexOf(selectedRow);
  const top = index * ROW_HEIGHT - scroller.scrollTop;
  const isInView = state.isEnlarged || (top > -ROW_HEIGHT && top < getVisibleHeight());
  selectIndex(isInView ? index + offset : Math.ceil(scroller.scrollTop / ROW_HEIGHT));
}

scroller.onscroll = drawRows;
new ResizeObserver(() => scroller.clientHeight && selectIndex(listedRows.indexOf(selectedRow))).observe(scroller);
