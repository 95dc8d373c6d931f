// The table, and its sorting.

const ROWS_AT_ONCE = 100;
const byText = new Intl.Collator("en", { numeric: true }).compare;

function placeOf(sheet, metric) {
  return sheet.columns.findIndex((column) => column.kind === "metric" && column.name === metric);
}

/** The page's metric comes before the parameters, which may be too many for the screen. */
function placesInOrder({ sheet, goal }) {
  const rank = (place) => (place === goal ? 1 : ["index", "grid", "state", "sig"].includes(sheet.columns[place].kind) ? 0 : 2);
  return [...sheet.columns.keys()].sort((a, b) => rank(a) - rank(b));
}

/** Rows without a number go last either way. */
function sorted(rows, { place, sign }) {
  const rank = (row) => (row.numbers[place] !== null ? 0 : row.cells[place] === "-" ? 2 : 1);
  return place < 0 ? rows : [...rows].sort((a, b) => rank(a) - rank(b) ||
    sign * (a.numbers[place] - b.numbers[place] || (rank(a) && byText(a.cells[place], b.cells[place]))));
}

/** The best come first, where a column has a best. */
function orderBy(sheet, place) {
  return { place, sign: sheet.columns[place]?.way === "max" ? -1 : 1 };
}

function drawTable(view, rows) {
  const { sheet, order } = view;
  fill($("thead"), element("tr", placesInOrder(view).map((place) => {
    const column = sheet.columns[place];
    const cell = element(column.isText || !place ? "th.text" : "th", button("button", column.title || "#", () => {
      view.order = place === order.place ? { place, sign: -order.sign } : orderBy(sheet, place);
      drawTable(view, rows);
    }));
    if (place === order.place) cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    return cell;
  })));
  const [left, scroll, body] = [[...sorted(rows, order)], $("#scroll"), fill($("tbody"))];
  const addRows = () => body.append(...left.splice(0, ROWS_AT_ONCE).map((row) => tableRow(view, row)));
  scroll.onscroll = () => scroll.scrollTop + 2 * scroll.clientHeight > scroll.scrollHeight && addRows();
  addRows();
}

function tableRow(view, row) {
  const { stage, sheet } = view;
  const cells = placesInOrder(view).map((place) => {
    const column = sheet.columns[place];
    const isState = column.kind === "state" && sheet === stage.single;
    const text = row.cells[place];
    const cell = element("td", isState ? inState(stage.xps[row.xps[0]].state, element("span.state", text)) : text);
    cell.dataset.kind = column.kind;
    cell.classList.toggle("text", column.isText || !place);
    cell.classList.toggle("best", (column.bold[column.way] ?? []).some((bold) => sheet.rows[bold] === row));
    return cell;
  });
  const swatch = element("span.swatch");
  swatch.style.background = view.colors.get(row);
  cells[0].prepend(swatch);
  return Object.assign(element(row.isFaded ? "tr.faded" : "tr", cells), {
    tabIndex: 0,
    onclick: () => showDetails(stage, sheet, row),
    onkeyup: (event) => event.key === " " && showDetails(stage, sheet, row),
    onmouseenter: () => view.panels.forEach((panel) => panel.point(row)),
    onmouseleave: () => view.panels.forEach((panel) => panel.point(null)),
  });
}
