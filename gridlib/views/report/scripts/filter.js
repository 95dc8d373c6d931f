// The filter's words. They follow the command line's patterns.

const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
};
const loosely = (text) => text.toLowerCase().replace(/\s/g, "");
const configOf = (stage, id) => new Map([...stage.config, ...stage.xps[id].config]);

/** A test of rows, which all words must pass. It throws if a word names an unknown key. */
function filterFor(text, view) {
  const words = text.replace(/\s*([<>=!]=|[<>=,])\s*/g, "$1").split(/\s+/).filter(Boolean);
  const tests = words.map((word) => {
    const test = wordTest(word.replace(/^!/, ""), view);
    return (row) => test(row) === (word[0] !== "!");
  });
  return (row) => tests.every((test) => test(row));
}

/** Its test gives null for a row that has no such cell, which passes neither the word nor its negation. */
function wordTest(word, view) {
  const [, name, sign, wanted] = word.match(/^(.+?)([<>=!]=|[<>=])(.*)$/) ?? [];
  if (!name) {
    const xps = (row) => row.xps.flatMap((id) => [view.stage.xps[id].sig, view.stage.xps[id].stateText]);
    return (row) => [row.name, ...row.cells, ...xps(row)].some((text) => loosely(text).includes(loosely(word)));
  }
  const valuesOf = reader(name, view);
  if (!wanted) return () => true;  // It is still being typed.
  if (sign in COMPARISONS && Number.isNaN(Number(wanted))) throw new RangeError(`${name}${sign} needs a number.`);
  const escaped = (text) => loosely(text).replace(/[^\w*?]/g, (sign) => `\\${sign}`);
  const options = [wanted, ...wanted.split(",")];
  const glob = new RegExp(`^(${options.map(escaped).join("|").replace(/\*/g, ".*").replace(/\?/g, ".")})$`);
  const holds = sign in COMPARISONS
    ? ([, number]) => COMPARISONS[sign](number ?? NaN, Number(wanted))
    : ([text, number]) => (text !== null && glob.test(loosely(text))) || options.some((option) => option && Number(option) === number);
  return (row) => {
    const values = valuesOf(row);
    return values.length ? values.some(holds) !== (sign === "!=") : null;
  };
}

/** From a row to its values for `name`, each as a text and a number. A mean has its XPs' configs. */
function reader(name, { stage, sheet, goal }) {
  const dotted = (text) => `.${text.replaceAll("/", ".")}`;
  const pick = (names) => [(own) => dotted(own) === dotted(name), (own) => dotted(own).endsWith(dotted(name))]
    .map((fits) => names.findIndex(fits)).find((place) => place >= 0);
  const places = [goal, ...sheet.columns.keys()].filter((place) => place >= 0);
  const keys = [...new Set([stage.config, ...Object.values(stage.xps).map((xp) => xp.config)].flat().map(([key]) => key))];
  const found = pick([...places.map((place) => sheet.columns[place].name), ...keys]);
  const kind = (name.startsWith("@") || found === undefined) && { tag: "tags", note: "notes" }[name.replace("@", "")];
  if (kind) return (row) => [[null, null], ...row.xps.flatMap((id) => stage.xps[id][kind]).map((text) => [text, null])];
  if (found === undefined) throw new RangeError(`There is no parameter or metric ${name}.`);
  const [place, key] = [places[found], keys[found - places.length]];
  const isMissing = (row) => ["", "-"].includes(row.cells[place]);
  if (found < places.length) return (row) => (isMissing(row) ? [] : [[row.cells[place], row.numbers[place]]]);
  return (row) => row.xps.map((id) => configOf(stage, id).get(key) ?? "-").map((text) => [text, text ? Number(text) : null]);
}
