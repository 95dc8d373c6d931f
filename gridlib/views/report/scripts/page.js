// What the reader has chosen, and drawing the page for it.

const content = JSON.parse($("#content").textContent);
const EARLY_PANELS = 13; // These are drawn one by one, before the reader scrolls to them.
const root = document.documentElement;
const isOnPaper = () => root.classList.contains("paper");
let choices;
let view;

function openStage(stage) {
  choices = {
    stage,
    wantsMeans: stage.opensWithMeans,
    metric: stage.goal,
    order: null,
    against: null,
    ranges: [],
    looks: new Map(),
  };
  $("#filter").value = "";
  choose({});
}

function choose(changes) {
  view?.panels.forEach((panel) => panel.chart.dispose());
  view = viewOf(Object.assign(choices, changes));
  drawControls();
  fill($("#winner"), answerCard(content, view));
  fill($("#effects"), effectsCard(view));
  fill($("#cost"), costCard(content, view.stage));
  drawPanels();
  applyFilter();
  const catchUp = (panel) => panel.catchUp?.();
  if (isOnPaper()) view.panels.forEach(catchUp);
  view.panels.slice(0, EARLY_PANELS).forEach((panel, number) => setTimeout(catchUp, 200 * number, panel));
}

function chooseWay(way) {
  const { stage, metric } = view;
  const columns = [stage.single, stage.means].flatMap((sheet) => sheet?.columns[placeOf(sheet, metric)] ?? []);
  columns.forEach((column) => {
    column.way = way;
  });
  choose({ order: null });
}

function drawControls() {
  const { stage, sheet, metric, goal } = view;
  const stages = content.stages.map(({ name, single }) => [name, " ", element("small", `${single.rows.length}`)]);
  fillSwitch($("#stages"), stages, content.stages.indexOf(stage), (number) => openStage(content.stages[number]));
  const modes = stage.means ? ["Each XP", `Means ${stage.over}`] : [];
  fillSwitch($("#modes"), modes, Number(choices.wantsMeans), (number) =>
    choose({ wantsMeans: number === 1, order: null }),
  );
  const ways = Object.keys(sheet.columns[goal]?.bold ?? {});
  const labels = ways.map((way) => `${way === "min" ? "Lower" : "Higher"} is better`);
  fillSwitch($("#ways"), labels, ways.indexOf(sheet.columns[goal]?.way), (number) => chooseWay(ways[number]));
  const metrics = sheet.columns.filter(
    (column) => column.kind === "metric" && !["step", "epoch"].includes(column.name),
  );
  const options = metrics.map(({ name, title }) => new Option(title, name, false, name === metric));
  fill($("#goal"), options).hidden = !options.length;
  $("#filter").placeholder = `Filter, as in ${metric ?? "lr"}<0.5`;
  fill($("#legend"), legend(view));
  $("#smoother").hidden = !stage.curves.metrics.length;
}

function legend({ sheet, goal, winners, colors, red }) {
  const key = (background, text) => element("span", swatch(background), text);
  return [
    winners.length > 0 && key("var(--winner-line)", content.answer ? "chosen, on fresh seeds" : "best"),
    sheet.columns[goal]?.way && key("linear-gradient(90deg, var(--ramp))", "better to worse"),
    [...colors.values()].includes(red) && key(red, "failed or NaN"),
    sheet.rows.some((row) => row.isFaded) && element("span", "faded: stopped"),
  ];
}

function drawPanels() {
  const curves = view.stage.curves.metrics;
  const first = curves.find(([name]) => name === view.metric) ?? curves[0];
  const inserter = (chart) => (section) =>
    chart === first ? $("#charts").prepend(section) : $("#more").append(section);
  document.querySelectorAll(".curves").forEach((old) => old.remove());
  $("#charts").hidden = false;
  view.panels = curves.map((chart) => curvesPanel(view, inserter(chart), chart));
  view.panels.push(
    ...scatterPanel(view),
    ...parallelPanel(view, (ranges) => {
      choices.ranges = ranges;
      drawRows();
    }),
  );
  $("#charts").hidden = !view.panels.length;
  view.panels.forEach((panel) => panel.chart.resize()); // Each may have got its size before its neighbours.
}

function applyFilter() {
  let found;
  try {
    found = filtered($("#filter").value, view);
  } catch (error) {
    found = { rows: view.sheet.rows, problem: error.message };
  }
  view.matching = new Set(found.rows);
  fill($("#problem"), found.problem);
  drawRows();
}

function drawRows() {
  const { stage, sheet } = view;
  const ranges = rangesOn(sheet);
  const isShown = (row) => view.matching.has(row) && ranges.every(({ holds }) => holds(row));
  const rows = sheet.rows.filter(isShown);
  const part = rows.length < sheet.rows.length && `${rows.length.toLocaleString("en")} of `;
  const [noun, spread] = choices.wantsMeans ? ["config", `, mean ± ${stage.spread}`] : ["XP", ""];
  const chip = ({ range }) => button("button.range", `${rangeText(range)} ×`, () => dropRanges([range]));
  fill($("#shown"), part, count(sheet.rows.length, noun), spread);
  fill($("#ranges"), ranges.map(chip));
  fill($("#smoothed"), smoothingText(stage));
  $("#reset").hidden = !part;
  drawTable(view, rows);
  const drawn = view.worstFirst.filter(isShown);
  view.panels.forEach((panel) => panel.draw(drawn));
}

/** The button that was pressed goes away, so the filter takes the focus. */
function dropRanges(ranges) {
  choose({ ranges: choices.ranges.filter((range) => !ranges.includes(range)) });
  $("#filter").focus({ preventScroll: true });
}

/** Paper is light, has a fixed width, and gets every row and chart. A wide table shrinks to fit. */
function setPaper(isWanted) {
  if (isWanted === isOnPaper()) return;
  root.classList.toggle("paper", isWanted);
  choose({});
  $("#table").style.zoom = "";
  if (isWanted) $("#table").style.zoom = Math.min(1, $("#scroll").clientWidth / $("#table").offsetWidth);
  view.panels.forEach((panel) => panel.chart.getZr().flush());
}

const notes = (isGrave) =>
  content.notes.filter((note) => note.grave === isGrave).map((note) => element("p", note.text));

document.title = `${content.name} · gridlib`;
root.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
fill($("#name"), content.name);
fill($("#title"), content.title);
fill($("#warnings"), notes(true));
fill($("#notes"), notes(false).length && [element("h2", "Notes"), notes(false)]);
fill($("#made"), `Made by gridlib on ${content.made}. Charts by Apache ECharts.`);
$("#winner").classList.toggle("wide", Boolean(content.answer?.lines ?? content.answer?.headlines[1]));
$("#goal").onchange = () => choose({ metric: $("#goal").value, order: null });
$("#filter").oninput = applyFilter;
$("#smoothing").oninput = drawRows;
$("#reset").onclick = () => {
  $("#filter").value = "";
  dropRanges(choices.ranges);
};
$("#theme").onclick = () => {
  root.classList.toggle("dark");
  choose({});
};
window.onbeforeprint = () => setPaper(true);
window.onafterprint = () => setPaper(false);
matchMedia("print").onchange = (event) => setPaper(event.matches);
openStage(content.stages.reduce((most, stage) => (stage.single.rows.length > most.single.rows.length ? stage : most)));
