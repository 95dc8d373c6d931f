// The filter's patterns. They choose what explore/patterns.py does, and one table of cases tests both.
// A test answers true or false for a row. Its answer undefined passes neither the pattern nor its negation.

const WORD = new RegExp(
  `(?:${QUOTED}|\\[[^\\]]*\\]|\\([^)]*\\)|\\{[^}]*\\}|\\s*(?:[<>=!]=|[<>=])\\s*|\\s*,\\s*|^!\\s+|\\S)+`,
  "g",
);
const ROW_NUMBERS = /^\d+(-\d+)?(,\d+(-\d+)?)*$/;
const OF_XPS = new Map([
  ["tag", (xp) => xp.tags],
  ["note", (xp) => xp.notes],
  ["state", (xp) => [xp.stateText]],
]);
const TELLING_LENGTH = 4; // A shorter word begins some signature by chance.

/** The sheet's rows that all patterns match. It throws if one is doubtful, and says why if none match. */
function filtered(text, view) {
  const { stage, sheet } = view;
  const patterns = (text.trim().match(WORD) ?? []).map((word) => word.replace(/^(['"])(.*)\1$/s, "$2"));
  const numbered = patterns.filter((pattern) => namesRows(pattern, stage));
  let rows = sheet.rows;
  // An XP is in one row, so several numbers can only mean any of them.
  for (const pattern of [numbered.join(), ...patterns.filter((word) => !numbered.includes(word))].filter(Boolean)) {
    const isNegated = pattern.startsWith("!");
    const body = pattern.replace(/^!/, "").trim();
    if (!body) throw new RangeError("A pattern must follow the !.");
    const { test, hint = "" } = testFor(body, isNegated, view);
    const matches = (row) => test(row) === !isNegated;
    rows = rows.filter(matches);
    if (!sheet.rows.some(matches)) return { rows, problem: `No row matches ${pattern}. ${hint}`.trim() };
  }
  return { rows, problem: rows.length ? "" : "Each pattern matches some rows, but no row matches them all." };
}

function testFor(body, isNegated, view) {
  const parts = body.match(/^([^=<>!]*)([<>=!]=|[<>=])(.*)$/s);
  if (parts) return comparisonTest(...parts.slice(1).map((part) => part.trim()), isNegated, view);
  return namesRows(body, view.stage) ? rowTest(body, view.stage) : wordTest(body, view);
}

function namesRows(word, stage) {
  const isSignature = word.length >= TELLING_LENGTH && Object.values(stage.xps).some((xp) => xp.sig.startsWith(word));
  return ROW_NUMBERS.test(word.replace(/\s/g, "")) && !(isSignature && !(word in stage.xps));
}

function rowTest(body, stage) {
  const spans = body.split(",").map((span) => span.split("-").map(Number));
  const missing = spans.flat().find((end) => !(end in stage.xps));
  if (missing !== undefined) throw new RangeError(`There is no row ${missing} here.`);
  const isNamed = (id) => spans.some((span) => Math.min(...span) <= id && id <= Math.max(...span));
  return { test: (row) => row.xps.some(isNamed) };
}

/** A stage, a switch, a part of the name or the start of a signature. Failing those, any text of the row. */
function wordTest(word, { stage, sheet }) {
  if (word === "@old-code") throw new RangeError("Only the command line knows the present code.");
  if (content.stages[1] && content.stages.some(({ name }) => name === word)) return { test: () => word === stage.name };
  const ofXps = (fits) => (row) => row.xps.some((id) => fits(stage.xps[id], id));
  const switches = parameterKeys(stage).filter((key) => [key, shortKey(key), key.split(".").at(-1)].includes(word));
  const isOn = (id) =>
    switches.map((key) => parameterOf(stage, id, key)?.value).filter((value) => typeof value === "boolean");
  if (Object.keys(stage.xps).some((id) => isOn(id).length)) return { test: ofXps((xp, id) => isOn(id).includes(true)) };
  const named = ofXps((xp) => globFits(xp.names, `*${word}*`));
  const signed = ofXps((xp) => xp.sig.startsWith(word));
  const test = (word.length < TELLING_LENGTH ? [named, signed] : [signed, named]).find((fits) => sheet.rows.some(fits));
  const texts = (row) => [...row.cells, ...row.xps.flatMap((id) => [stage.xps[id].stateText, stage.xps[id].note])];
  const isInText = (row) => texts(row).some((text) => text.toLowerCase().includes(word.toLowerCase()));
  // A name leaves out most defaults, so an XP may have the word although its name has not.
  const isDoubtful = ofXps((xp, id) => [...configOf(stage, id).values()].includes(word));
  return { test: (row) => (test ?? isInText)(row) || (isDoubtful(row) ? undefined : false) };
}

function comparisonTest(name, sign, text, isNegated, view) {
  const { stage, sheet } = view;
  const keys = keysNamed(name, stage);
  const word = name.replace(/^@/, "");
  if (!text) throw new RangeError(`${name}${sign} needs a value.`);
  if (!keys.length && OF_XPS.has(word)) return textsTest(word, sign, text, stage);
  const places = keys.length ? [] : columnsNamed(name, sheet);
  if (!keys.length && !places.length)
    keys.push(...parameterKeys(stage).filter((key) => key === `@${name}` || key.endsWith(`.${name}`)));
  const found = [...keys, ...places.map((place) => sheet.columns[place].name)];
  if (!found.length) throw new RangeError(`There is no parameter or metric ${name}.`);
  if (found.length > 1) throw new RangeError(`${name} could mean ${found.sort().join(" or ")}. Spell it out.`);
  if (keys.length && sheet === stage.means && stage.averaged.includes(keys[0])) {
    throw new RangeError(`These rows are means over ${keys[0]}. To filter by it, choose "Each XP".`);
  }
  const read = keys.length ? (row) => parameterOf(stage, row.xps[0], keys[0]) : (row) => cellOf(row, places[0]);
  const values = new Map(sheet.rows.map((row) => [row, read(row)]));
  const known = [...values.values()].filter(Boolean);
  const answer = comparison(found[0], sign, text, known, isNegated);
  // An XP that lacks a parameter does not have that value. One that lacks a metric may get it yet.
  const ofLacking = keys.length ? false : undefined;
  return { test: (row) => (values.get(row) ? answer(values.get(row)) : ofLacking), hint: valuesText(known) };
}

/** A mean has the tags, the notes and the states of all its XPs. */
function textsTest(word, sign, text, stage) {
  if (sign in ORDERS) throw new RangeError(`To filter by ${word}, use = or !=.`);
  const quoted = fromLiteral(text);
  const parts = word === "note" ? [text] : text.split(",").map((part) => part.trim());
  const globs = typeof quoted === "string" && quoted !== text ? [quoted] : parts;
  const texts = (row) => row.xps.flatMap((id) => OF_XPS.get(word)(stage.xps[id]));
  return { test: (row) => texts(row).some((held) => globs.some((glob) => globFits(held, glob))) !== (sign === "!=") };
}

const shortKey = (key) => key.replace(/([^.]{3})[^.]*(?=\.)/g, "$1");

function keysNamed(name, stage) {
  const keys = parameterKeys(stage);
  if (keys.includes(name)) return [name];
  return keys.filter((key) => [shortKey(key), key.replaceAll("_", "-"), `config.${key}`].includes(name));
}

/** Metrics go by their whole name, its end or a glob, and a slash counts as a dot. Other columns come last. */
function columnsNamed(name, { columns }) {
  const dotted = (text) => text.replaceAll("/", ".");
  const fits = (whole, word) => whole.endsWith(`.${word}`) || globFits(whole, word);
  const ofMetrics = [
    (metric) => metric === name,
    (metric) => fits(metric, name),
    (metric) => dotted(metric) === dotted(name),
    (metric) => fits(dotted(metric), dotted(name)),
  ];
  const tests = ofMetrics.map((test) => (column) => column.kind === "metric" && test(column.name));
  tests.push((column) => column.kind !== "parameter" && (column.title === name || fits(column.name, name)));
  return (
    tests.map((test) => [...columns.keys()].filter((place) => test(columns[place]))).find((places) => places.length) ??
    []
  );
}

/** A cell's text is rounded, so a number goes by its value. */
function cellOf(row, place) {
  const text = row.cells[place];
  if (["", "-"].includes(text)) return undefined;
  const value = row.numbers[place] ?? (NAMED_VALUES.has(text) ? NAMED_VALUES.get(text) : text);
  return { value, text: row.numbers[place] === null ? text : String(value), shown: text };
}
