// The three answers at the top of the page, and the drawer with an XP's details.

const MOST_EFFECTS = 6;
const MOST_CHIPS = 8;

function winnerCard(view, chooseWay) {
  const { stage, sheet, goal, winner } = view;
  const [column, isMean] = [sheet.columns[goal], sheet === stage.means];
  const heading = element("h2", isMean ? "Best config" : "Best run");
  if (!column) return [heading, element("p.dim", "No XP has pushed a metric.")];
  if (stage.isFresh) return [heading, element("p.dim", "These are fresh runs, which choose nothing. To test their means, use gridlib compare.")];
  const ways = Object.keys(column.winners);
  const choice = element("div.switch");
  const labels = ways.map((way) => `${way === "min" ? "Lower" : "Higher"} is better`);
  fillSwitch(choice, labels, ways.indexOf(column.way), (number) => chooseWay(ways[number]));
  if (!winner) {
    const none = isMean ? "No config with all of its seeds" : "No completed XP";
    const why = column.way ? `${none} can be ranked by ${column.title}.` : `Which ${column.title} is best?`;
    return [heading, element("p.dim", why), choice];
  }
  const chips = view.byEffect.filter((place) => winner.cells[place] !== "-").map((place) => {
    const { kind, title } = sheet.columns[place];
    return element("span", kind === "parameter" && element("small", `${title} `), winner.cells[place]);
  });
  const more = chips.length > MOST_CHIPS && element("small", `and ${chips.length - MOST_CHIPS} more`);
  const group = stage.means?.rows.find((row) => [...row.xps, ...row.earlierXps].includes(winner.xps[0]));
  const n = group && `n = ${group.cells[stage.means.columns.findIndex(({ kind }) => kind === "state")]}`;
  const mean = !isMean && group?.xps[1] !== undefined && group.cells[placeOf(stage.means, column.name)];
  const which = isMean ? `Mean ± ${stage.spread} ${stage.over}, ${n}` : stage.xps[winner.xps[0]].sig;
  return [
    heading,
    element("p.figure", element("span", winner.cells[goal]), " ", element("small", column.title)),
    element("div.chips", chips.slice(0, MOST_CHIPS), more),
    element("p.dim", button("button.link", which, () => showDetails(stage, sheet, winner)),
      mean && ` · mean ${stage.over}: ${mean}, ${n}`),
    isMean && doubt(sheet, column, winner),
    choice,
  ];
}

function doubt(sheet, column, winner) {
  const bold = column.bold[column.way].map((place) => sheet.rows[place]);
  if (sheet.rows.length === 1 || (bold.length === 1 && bold[0] === winner)) return false;
  if (!bold.includes(winner)) return element("p.dim", "These seeds do not show that it beats the others.");
  return element("p.dim", `These seeds cannot tell it from ${count(bold.length - 1, "other config")}.`);
}

function effectsCard({ effects, metric }) {
  if (!effects.length) return [];
  const lines = effects.slice(0, MOST_EFFECTS).map(([parameter, share, best]) => {
    const bar = element(best ? "div" : "div.unclear");
    bar.style.width = `${100 * share}%`;
    const where = best ? `best at ${best}` : share < 0.01 ? "no clear effect" : "may be chance";
    const percent = element("span", `${Math.round(100 * share)}%`);
    return [element("span", parameter), element("div.bar", bar), percent, element("small", where)];
  });
  const note = element("small", `for ${metric}, on average over the other settings`);
  return [element("h2", "What matters", note), element("div.effects", lines)];
}

function costText({ time, gpu }) {
  return time && time + (gpu ? `, ${gpu} GPU hours` : "");
}

function costCard(content, stage) {
  const { time, gpu, unknown } = content.cost;
  const parts = content.states.map(([state, number]) => {
    const part = inState(state, element("div"));
    part.style.flex = number;
    return part;
  });
  const states = content.states.map(([state, number]) =>
    [inState(state, element("span.state", `${number.toLocaleString("en")} ${state}`)), " "]);
  const lines = [
    gpu && `${time} of run time.`,
    gpu && unknown && `GPUs are not known for ${count(unknown, "XP")}.`,
    content.stages.length > 1 && stage.cost.time && `Of that, ${stage.name}: ${costText(stage.cost)}.`,
    ...content.savings,
  ];
  return [
    element("h2", "Cost"),
    element("p.figure", gpu ?? time ?? "-", " ", element("small", gpu ? "GPU hours" : "of run time")),
    element("div.bar", parts),
    element("p.dim", states),
    element("p.dim", lines.filter(Boolean).join(" ")),
  ];
}

function showDetails(stage, sheet, row) {
  const drawer = $("#details");
  const metrics = sheet.columns.flatMap((column, place) =>
    column.kind === "metric" && row.cells[place] !== "-" ? [[column.title, row.cells[place]]] : []);
  const results = metrics.length && [element("h3", "Metrics"), definitions(metrics)];
  const heading = element("h2", element("span.clamped", row.name), button("button", "Close", () => drawer.close()));
  const body = sheet === stage.means ? [results, members(stage, row)] : facts(stage, row, results);
  fill(drawer, element("div", heading, body));
  drawer.onclick = (event) => event.target === drawer && drawer.close();
  if (!drawer.open) drawer.showModal();
}

function members(stage, mean) {
  const lines = stage.single.rows.filter((row) => mean.xps.includes(row.xps[0])).map((row) => {
    const { state, sig, name } = stage.xps[row.xps[0]];
    const open = button("button.link", `${sig} ${name}`, () => showDetails(stage, stage.single, row));
    return element("p", inState(state, element("span.state", state)), open);
  });
  return [element("h3", "XPs"), lines];
}

function facts(stage, row, results) {
  const xp = stage.xps[row.xps[0]];
  return [
    definitions([
      ["State", inState(xp.state, element("span.state", xp.stateText))],
      ["Signature", element("code", xp.sig)],
      ["Code version", xp.code ? element("code", xp.code) : "not known"],
      ["Cost", costText(xp.cost)],
      ["Tags", xp.tags.join(", ") || null],
    ]),
    xp.note && inState(xp.state, element("pre", xp.note)),
    xp.remarks.map((remark) => element("p.dim", remark)),
    xp.notes.length && [element("h3", "Notes"), xp.notes.map((note) => element("pre", note))],
    results,
    element("h3", "Config"),
    definitions([...configOf(stage, row.xps[0])]),
  ];
}
