// From what the reader has chosen to the view: all that the parts of the page need to draw themselves.

function viewOf({ stage, wantsMeans, metric }) {
  const sheet = wantsMeans ? stage.means : stage.single;
  const goal = placeOf(sheet, metric);
  const findings = new Map(stage.findings).get(metric)?.[sheet.columns[goal]?.way];
  const effects = findings?.effects ?? [];
  const winners = winnersOf(stage, sheet, findings?.headline);
  const score = (row) => (row.numbers[goal] ?? NaN) * orderBy(sheet, goal).sign;
  const scored = sheet.rows.filter((row) => !Number.isNaN(score(row))).sort((a, b) => score(a) - score(b));
  const bestFirst = [...new Set([...winners, ...scored, ...sheet.rows])];
  const keepsItsOrder = (stage.isSorted && metric === stage.goal) || !findings;
  const view = { stage, sheet, metric, goal, findings, effects, winners, red: cssValue("--bad"), panels: [] };
  return Object.assign(view, {
    usualOrder: orderBy(sheet, keepsItsOrder ? -1 : goal),
    parameters: byEffect(view),
    colors: colorsOf(view, bestFirst),
    worstFirst: bestFirst.reverse(),
  });
}

/** The rows of the first card's configs. Where all rows are fresh, none stands out. */
function winnersOf(stage, sheet, headline) {
  if (!headline) return sheet.rows.every((row) => row.isFresh) ? [] : sheet.rows.filter((row) => row.isFresh);
  const config = rowWith(stage.means, headline.xp)?.xps ?? [headline.xp];
  return sheet.rows.filter((row) => config.includes(row.xps[0]));
}

/** A line's color tells its rank, since values can span many orders of magnitude. */
function colorsOf({ sheet, goal, winners, red }, bestFirst) {
  const ramp = cssValue("--ramp").split(", ");
  const isBad = (row) => row.hasFailed || /^-?(nan|inf)/.test(row.cells[goal]);
  const isRanked = (row) => row.numbers[goal] !== null && !isBad(row) && !whyUnranked(sheet, row, goal);
  const ranked = sheet.columns[goal]?.way ? bestFirst.filter(isRanked) : [];
  const plain = ranked.length ? cssValue("--dim") : ramp[1];
  const colors = new Map(bestFirst.map((row) => [row, isBad(row) ? red : plain]));
  ranked.forEach((row, rank) => colors.set(row, echarts.color.lerp(rank / Math.max(1, ranked.length - 1), ramp)));
  winners.filter((row) => !isBad(row)).forEach((row) => colors.set(row, cssValue("--winner-line")));
  return colors;
}

/** The places of the parameters that vary, with those that matter most first. */
function byEffect({ stage, sheet, effects }) {
  const names = effects.map(([parameter]) => parameter);
  const rank = (place) => names.indexOf(sheet.columns[place].name) + 1 || names.length + 1;
  const seeds = sheet.rows.some((row) => row.isFresh) ? stage.averaged : []; // Fresh ones are huge numbers.
  const isSetting = ({ kind, name }) => kind === "parameter" && !seeds.includes(name);
  const places = [...sheet.columns.keys()].filter((place) => isSetting(sheet.columns[place]) && varies(sheet, place));
  return places.sort((a, b) => rank(a) - rank(b));
}
