// The list from which the table's columns, and so the charts, are chosen.
const listChosenNames = () => listShownColumns().slice(2).map(({ column }) => column); // the file and status always show

function chooseColumns(columns) {
  updateState({ columns });
  drawHeader();
  drawRows();
  drawCharts(unrangedRows);
}

function drawChooser() {
  const words = getElement("column-search").value.toLowerCase().split(" ");
  const matches = ({ column, title }) => words.every((word) => `${column} ${title}`.toLowerCase().includes(word));
  const chosenNames = listChosenNames();
  const labels = data.columns.slice(2).filter(matches).map((description) => {
    const { column, title } = description;
    const onchange = () => chooseColumns(toggleItem(listChosenNames(), column).sort((a, b) => (a === "message") - (b === "message")));
    const label = createElement("label");
    label.append(createElement("input", "", { type: "checkbox", value: column, checked: chosenNames.includes(column), onchange }), ` ${title}`, createElement("small", describeColumn(description)));
    return label;
  });
  getElement("column-list").replaceChildren(...labels);
}

getElement("choose-columns").onclick = getElement("column-search").oninput = drawChooser;
getElement("default-columns").onclick = () => {
  chooseColumns(null);
  drawChooser();
};
