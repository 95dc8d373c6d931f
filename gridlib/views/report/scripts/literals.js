// Values as Python writes them, and as people type them in a pattern.

const NAMED_VALUES = new Map([
  ["True", true],
  ["true", true],
  ["False", false],
  ["false", false],
  ["None", null],
  ["null", null],
  ["inf", Infinity],
  ["-inf", -Infinity],
  ["nan", NaN],
]);
const QUOTED = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/.source;
const LITERAL_PART = new RegExp(`${QUOTED}|[[\\](){},:]|[^\\s[\\](){},:'"]+|\\S`, "g");
const CLOSERS = new Map([
  ["[", "]"],
  ["(", ")"],
  ["{", "}"],
]);
const INTEGER = /^-?(0+|[1-9](_?\d)*)$/;
const FRACTION = /^-?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+)$/i;

const isNumber = (value) => ["number", "bigint"].includes(typeof value);
const isOrdered = (value) => isNumber(value) && !Number.isNaN(value);

/** The value that `text` spells. Text that spells none stands for itself. */
function fromLiteral(text) {
  const parts = text.match(LITERAL_PART) ?? [];
  try {
    const value = takeValue(parts);
    return parts.length ? text : value;
  } catch {
    return text;
  }
}

function takeValue(parts) {
  const part = parts.shift();
  if (CLOSERS.has(part)) return takeItems(parts, CLOSERS.get(part));
  if (NAMED_VALUES.has(part)) return NAMED_VALUES.get(part);
  if (/^(['"]).*\1$/s.test(part))
    return part.slice(1, -1).replace(/\\(.)/g, (_, sign) => ({ n: "\n", t: "\t" })[sign] ?? sign);
  if (FRACTION.test(part)) return Number(part);
  if (INTEGER.test(part)) return BigInt(part.replaceAll("_", ""));
  if (part?.match(/^[\p{L}_][\p{L}\d_]*$/u)) return part;
  throw new SyntaxError(part);
}

/** An array for a list or a tuple, and a Map for a dict. */
function takeItems(parts, closer) {
  const items = [];
  while (parts[0] !== closer) {
    const item = takeValue(parts);
    if (closer === "}" && parts.shift() !== ":") throw new SyntaxError(closer);
    items.push(closer === "}" ? [String(item), takeValue(parts)] : item);
    if (parts[0] !== closer && parts.shift() !== ",") throw new SyntaxError(closer);
  }
  parts.shift();
  return closer === "}" ? new Map(items) : items;
}

/** 1 is 1.0, and NaN is itself. */
function isSame(left, right) {
  if (isNumber(left) && isNumber(right)) return left == right || Object.is(left, right);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, place) => isSame(item, right[place]));
  }
  if (left instanceof Map && right instanceof Map) {
    return left.size === right.size && [...left].every(([key, item]) => isSame(item, right.get(key)));
  }
  return left === right;
}

function globFits(text, glob) {
  const escaped = glob.replace(/[\\^$.+()[\]{}|/]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "su").test(text);
}
