// The table, and its sorting.

const ROWS_AT_ONCE = 100;
const byText = new Intl.Collator("en", { numeric: true }).compare;

function placeOf(sheet, metric) {
  return sheet.columns.findIndex((column) => column.kind === "metric" && column.name === metric);
}

/** For a mean: why it cannot win by the metric in that place, if it cannot. */
function whyUnranked(sheet, row, place) {
  return row.unranked || sheet.columns[place]?.unranked?.[row.xps[0]];
}

const isBeaten = (sheet, row, place) => sheet.columns[place].beaten?.includes(row.xps[0]);

/** The page's metric comes early, so that a narrow screen shows it too. */
function placesInOrder({ sheet, goal }) {
  const ranks = { index: 0, state: 2, grid: 3, sig: 3 };
  const rank = (place) => (place === goal ? 1 : (ranks[sheet.columns[place].kind] ?? 4));
  return [...sheet.columns.keys()].sort((a, b) => rank(a) - rank(b));
}

/** By a metric, rows that cannot win follow those that can. Rows without a number go last, either way. */
function sorted(sheet, { place, sign }) {
  if (place < 0) return [...sheet.rows];
  const isMetric = sheet.columns[place].kind === "metric";
  const group = (row) => {
    if (row.numbers[place] === null) return row.cells[place] === "-" ? 3 : 2;
    return isMetric && (!row.mayWin || whyUnranked(sheet, row, place) || isBeaten(sheet, row, place)) ? 1 : 0;
  };
  const within = (a, b) =>
    a.numbers[place] === null ? byText(a.cells[place], b.cells[place]) : a.numbers[place] - b.numbers[place];
  return [...sheet.rows].sort((a, b) => group(a) - group(b) || sign * within(a, b));
}

/** The best come first, where a column has a best. */
function orderBy(sheet, place) {
  return { place, sign: sheet.columns[place]?.way === "max" ? -1 : 1 };
}

/** Further rows are added as the reader comes near them. Paper gets all. */
function drawTable(view, rows) {
  const { sheet } = view;
  const order = choices.order ?? view.usualOrder;
  const places = placesInOrder(view);
  const titles = places.map((place) => {
    const column = sheet.columns[place];
    const sort = () => {
      choices.order = place === order.place ? { place, sign: -order.sign } : orderBy(sheet, place);
      drawTable(view, rows);
    };
    const cell = element(
      column.isText || place === places[0] ? "th.text" : "th",
      button("button", column.title || "#", sort),
    );
    cell.dataset.kind = column.kind;
    if (place === order.place) cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    return cell;
  });
  refill($("#table thead"), element("tr", titles));
  fill($("#bold"), boldText(view));
  const left = sorted({ ...sheet, rows }, order);
  const scroll = $("#scroll");
  const body = fill($("#table tbody"));
  const addRows = (number) => body.append(...left.splice(0, number).map((row) => tableRow(view, places, row)));
  scroll.onscroll = () => scroll.scrollTop + 2 * scroll.clientHeight > scroll.scrollHeight && addRows(ROWS_AT_ONCE);
  addRows(isOnPaper() ? rows.length : ROWS_AT_ONCE);
  scroll.scrollTop = 0;
  body.firstChild?.setAttribute("tabindex", 0);
}

function boldText({ stage, sheet }) {
  if (!sheet.columns.some((column) => column.bold?.[column.way]?.length)) return "";
  if (sheet === stage.means)
    return `${content.method} A mean that is not ranked, or is out of a playoff, is not tested.`;
  const fresh = sheet.rows.some((row) => row.isFresh) ? " Fresh runs choose nothing, and are never bold." : "";
  return `Bold marks the best completed run. If the grid ranks by means, it is that of the best config.${fresh}`;
}

function tableRow(view, places, row) {
  const { stage, sheet, goal } = view;
  const cells = places.map((place) => {
    const column = sheet.columns[place];
    const isState = column.kind === "state" && sheet === stage.single;
    const text = row.cells[place];
    const cell = element("td", isState ? inState(stage.xps[row.xps[0]].state, element("span.state", text)) : text);
    cell.dataset.kind = column.kind;
    cell.classList.toggle("text", column.isText || place === places[0]);
    cell.classList.toggle("best", column.bold?.[column.way]?.includes(row.xps[0]) ?? false);
    const reason = place === goal && whyUnranked(sheet, row, goal);
    if (reason) cell.append(" ", element("small.reason", `not ranked: ${reason}`));
    else if (place === goal && isBeaten(sheet, row, goal)) cell.append(" ", element("small", "out of the playoff"));
    return cell;
  });
  cells[0].prepend(swatch(view.colors.get(row)));
  const point = (at) => () => view.panels.forEach((panel) => panel.point(at));
  const open = () => showDetails(stage, sheet, row);
  return Object.assign(element(row.isFaded ? "tr.faded" : "tr", cells), {
    tabIndex: -1,
    onclick: open,
    onkeydown: (event) => onRowKey(event, open),
    onmouseenter: point(row),
    onmouseleave: point(null),
  });
}

/** The table is one stop for the Tab key, since it may have thousands of rows. */
function onRowKey(event, open) {
  const line = event.currentTarget;
  const goTo = (other) => () => {
    if (!other) return;
    $("#table tbody [tabindex='0']").tabIndex = -1;
    other.tabIndex = 0;
    other.focus();
  };
  const actions = {
    Enter: open,
    " ": open,
    ArrowDown: goTo(line.nextSibling),
    ArrowUp: goTo(line.previousSibling),
    Home: goTo(line.parentNode.firstChild),
    End: goTo(line.parentNode.lastChild),
  };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}
