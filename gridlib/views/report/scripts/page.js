// What the reader has chosen, and drawing the page for it.

const content = JSON.parse($("#content").textContent);
const EARLY_PANELS = 13;  // These are drawn one by one, before the reader scrolls to them.
const everything = () => true;
let view = { panels: [] };

/** A line's color tells its rank, since values can span many orders of magnitude. */
function colorsOf({ sheet, goal, winner, red }, bestFirst) {
  const [ramp, grey] = [cssValue("--ramp").split(", "), cssValue("--dim")];
  const isBad = (row) => row.hasFailed || /^-?(nan|inf)/.test(row.cells[goal]);
  const ranked = sheet.columns[goal]?.way ? bestFirst.filter((row) => row.numbers[goal] !== null && !isBad(row)) : [];
  const colors = new Map(bestFirst.map((row) => [row, isBad(row) ? red : ranked.length ? grey : ramp[1]]));
  ranked.forEach((row, rank) => colors.set(row, echarts.color.lerp(rank / Math.max(1, ranked.length - 1), ramp)));
  $("#legend").hidden = !ranked.length;
  return colors.set(winner, cssValue("--winner"));
}

/** The columns that name a row, with those that matter most first. */
function byEffect({ sheet, effects }) {
  const names = effects.map(([parameter]) => parameter);
  const rank = (place) => names.indexOf(sheet.columns[place].name) + 1 || names.length + 1;
  const places = [...sheet.columns.keys()].filter((place) => ["parameter", "name"].includes(sheet.columns[place].kind));
  return places.sort((a, b) => rank(a) - rank(b));
}

/** A new view has no brushing, since its axes may be others. */
function show(stage, wantsMeans = stage.opensWithMeans, metric = stage.goal, keepsOrder = false) {
  view.panels.forEach((panel) => panel.chart.dispose());
  const sheet = wantsMeans ? stage.means : stage.single;
  const goal = placeOf(sheet, metric);
  const { way, winners } = sheet.columns[goal] ?? {};
  const winner = sheet.rows[winners?.[way]];
  const bestFirst = [winner ?? [], sorted(sheet.rows, orderBy(sheet, goal)).filter((row) => row !== winner)].flat();
  const isSorted = stage.isSorted && metric === stage.goal;
  const order = keepsOrder ? view.order : orderBy(sheet, isSorted || !winner ? -1 : goal);
  const effects = new Map(stage.effects).get(metric)?.[way] ?? [];
  view = { stage, sheet, goal, winner, order, effects, wantsMeans, metric, isBrushed: everything };
  view.red = cssValue("--bad");
  view.byEffect = byEffect(view);
  view.colors = colorsOf(view, bestFirst);
  view.worstFirst = bestFirst.reverse();
  drawControls();
  fill($("#winner"), winnerCard(view, chooseWay));
  fill($("#effects"), effectsCard(view));
  fill($("#cost"), costCard(content, stage));
  drawPanels();
  applyFilter();
  view.panels.slice(0, EARLY_PANELS).forEach((panel, number) => setTimeout(() => panel.catchUp?.(), 200 * number));
}

function chooseWay(way) {
  const { stage, wantsMeans, metric } = view;
  const columns = [stage.single, stage.means].flatMap((sheet) => sheet?.columns[placeOf(sheet, metric)] ?? []);
  columns.forEach((column) => { column.way = way; });
  show(stage, wantsMeans, metric);
}

function drawControls() {
  const { stage, sheet, wantsMeans, metric } = view;
  const stages = content.stages.map((own) => [own.name, " ", element("small", `${own.single.rows.length}`)]);
  fillSwitch($("#stages"), stages, content.stages.indexOf(stage), (number) => {
    $("#filter").value = "";
    show(content.stages[number]);
  });
  const modes = stage.means ? ["Each XP", `Means ${stage.over}`] : [];
  fillSwitch($("#modes"), modes, Number(wantsMeans), (number) => show(stage, number === 1, metric));
  const metrics = sheet.columns.filter((column) => column.kind === "metric" && !["step", "epoch"].includes(column.name));
  const options = metrics.map(({ name, title }) => new Option(title, name, false, name === metric));
  fill($("#goal"), options).hidden = !options.length;
  $("#filter").placeholder = `Filter: a word, or a test such as ${metric ?? "lr"}<0.5`;
}

function drawPanels() {
  const curves = view.stage.curves.metrics;
  const first = curves.find(([name]) => name === view.metric) ?? curves[0];
  document.querySelectorAll(".curves").forEach((old) => old.remove());
  const places = curves.map((own) => $(own === first ? "#charts" : "#more"));
  $("#charts").hidden = false;
  view.panels = curves.map((own, number) => curvesPanel(view, places[number], own));
  view.panels.push(...parallelPanel(view, (isBrushed) => {
    view.isBrushed = isBrushed;
    drawRows();
  }));
  $("#charts").hidden = !view.panels.length;
}

function applyFilter() {
  try {
    view.matches = filterFor($("#filter").value, view);
    fill($("#problem"));
  } catch (error) {
    view.matches = everything;
    fill($("#problem"), error.message);
  }
  drawRows();
}

function drawRows() {
  const isShown = (row) => view.matches(row) && view.isBrushed(row);
  const [all, rows] = [view.sheet.rows.length, view.sheet.rows.filter(isShown)];
  const part = rows.length < all && `${rows.length.toLocaleString("en")} of `;
  const spread = view.wantsMeans && `, mean ± ${view.stage.spread}`;
  fill($("#shown"), part, count(all, view.wantsMeans ? "config" : "XP"), spread);
  $("#reset").hidden = !part;
  drawTable(view, rows);
  view.panels.forEach((panel) => panel.draw(view.worstFirst.filter(isShown)));
}

const showAgain = () => show(view.stage, view.wantsMeans, view.metric, true);
const notes = (isGrave) => content.notes.filter((note) => note.grave === isGrave).map((note) => element("p", note.text));

document.title = `${content.name} · gridlib`;
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
fill($("#name"), content.name);
fill($("#title"), content.title);
fill($("#warnings"), notes(true));
fill($("#notes"), notes(false).length && [element("h2", "Notes"), notes(false)]);
fill($("#made"), `Made by gridlib on ${content.made}. Charts by Apache ECharts.`);
$("#goal").onchange = () => show(view.stage, view.wantsMeans, $("#goal").value);
window.onbeforeprint = () => view.panels.forEach((panel) => panel.catchUp?.());
$("#filter").oninput = applyFilter;
$("#reset").onclick = () => {
  $("#filter").value = "";
  showAgain();
};
$("#theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  showAgain();
};
show(content.stages.reduce((most, own) => (own.single.rows.length > most.single.rows.length ? own : most)));
