// An XP's config, and the drawer with the details of a row.

/** A value that is no text comes in a list. One that the XP lacks is null. */
const configOf = (stage, id) => new Map([...stage.config, ...stage.xps[id].config]);
const rowWith = (sheet, id) => sheet?.rows.find((row) => row.xps.includes(id));

function parameterKeys(stage) {
  const pairs = [stage.config, ...Object.values(stage.xps).map((xp) => xp.config)].flat();
  return [...new Set(pairs.map(([key]) => key))];
}

function parameterOf(stage, id, key) {
  const isIt = ([other]) => other === key;
  const [, given = null] = stage.xps[id].config.find(isIt) ?? stage.config.find(isIt) ?? [];
  if (given === null) return undefined;
  return Array.isArray(given) ? { value: fromLiteral(given[0]), text: given[0] } : { value: given, text: given };
}

/** That of the config which has this XP, in whichever stage it is. */
function showConfig(id) {
  const stage = content.stages.find(({ xps }) => id in xps);
  const mean = rowWith(stage.means, id);
  showDetails(stage, mean ? stage.means : stage.single, mean ?? rowWith(stage.single, id));
}

function showDetails(stage, sheet, row) {
  const drawer = $("#details");
  const metrics = sheet.columns.flatMap((column, place) =>
    column.kind === "metric" && row.cells[place] !== "-" ? [[column.title, row.cells[place]]] : [],
  );
  const results = metrics.length && [element("h3", "Metrics"), definitions(metrics)];
  const close = button("button", "Close", () => drawer.close());
  const body = sheet === stage.means ? ofMean(stage, row, results) : ofXp(stage, row.xps[0], results);
  fill(drawer, element("div", element("div.heading", element("h2.clamped", row.name), close), body));
  drawer.onclick = (event) => event.target === drawer && drawer.close();
  if (!drawer.open) drawer.showModal();
  close.focus();
}

function links(stage, title, ids) {
  const lines = ids.map((id) => {
    const { state, stateText, sig } = stage.xps[id];
    const row = rowWith(stage.single, id);
    const open = button("button.link", `${sig} ${row.name}`, () => showDetails(stage, stage.single, row));
    return element("p.xp", inState(state, element("span.state", stateText)), open);
  });
  return ids.length > 0 && [element("h3", title), lines];
}

function ofMean(stage, row, results) {
  const reason = whyUnranked(stage.means, row, placeOf(stage.means, choices.metric));
  const failed = row.xps.map((id) => stage.xps[id]).filter((xp) => xp.state === "failed" && xp.note);
  return [
    reason && element("p", `Not ranked: ${reason}.`),
    [...new Set(failed.map((xp) => xp.note))].map((note) => inState("failed", element("pre", note))),
    results,
    links(stage, row.isFresh ? "Fresh runs" : "XPs", row.xps),
    links(stage, "Earlier runs, which are not in the mean", row.earlierXps),
  ];
}

function ofXp(stage, id, results) {
  const xp = stage.xps[id];
  const branches = Object.keys(stage.xps)
    .map(Number)
    .filter((other) => stage.xps[other].source === id);
  const config = [...configOf(stage, id)].filter(([, value]) => value !== null);
  const isInParts = (key) => config.some(([other]) => other.startsWith(`${key}.`));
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
    links(stage, "It branches from", "source" in xp ? [xp.source] : []),
    links(stage, "Its branches", branches),
    element("h3", "Config"),
    definitions(config.filter(([key, value]) => !(Array.isArray(value) && value[0][0] === "{" && isInParts(key)))),
  ];
}
