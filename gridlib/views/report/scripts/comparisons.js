// Patterns that compare a value, such as model=a,b and lr<0.01, as explore/comparisons.py has them.
// Each of the `known` values comes with its text.

const ORDERS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };
const MOST_VALUES_NAMED = 8;

/** A program may keep a number as text. */
const speltBy = (value) => (typeof value === "string" ? fromLiteral(value) : value);

/** From a value to the comparison's answer. The caller applies a leading "!". */
function comparison(key, sign, text, known, isNegated) {
  if (sign in ORDERS) return inOrder(key, sign, text);
  const options = alternatives(key, text, known).map((option) => ({
    option,
    equals: equalTo(option),
    isNear: nearTo(option),
  }));
  for (const { option, equals, isNear } of options) {
    if (known.some(equals) || known.some(isNear)) continue;
    if (sign === "=" && /^[<>]/.test(text) && isOrdered(fromLiteral(text.slice(1)))) {
      throw new RangeError(`${key}=${text} has its signs the wrong way round. Write ${key}${text[0]}=${text.slice(1)}`);
    }
    if (isNegated !== (sign === "!=") && !mayCome(option, known)) {
      throw new RangeError(`No row has ${key}=${option}, so that spares none. ${valuesText(known)}`);
    }
  }
  return (held) => {
    if (options.some(({ equals }) => equals(held))) return sign !== "!=";
    return options.some(({ isNear }) => isNear(held)) ? undefined : sign === "!=";
  };
}

function inOrder(key, sign, text) {
  const bound = fromLiteral(text);
  if (!isOrdered(bound)) throw new RangeError(`${key}${sign} needs a number, not ${text}.`);
  return ({ value }) => {
    if (isOrdered(value)) return ORDERS[sign](value, bound);
    return isOrdered(speltBy(value)) ? undefined : false;
  };
}

/** A comma separates values, unless it is part of one. */
function alternatives(key, text, known) {
  const parts = text.split(/,(?![^[({]*[\])}])/).map((part) => part.trim());
  if (fromLiteral(text) !== text || parts.length === 1) return [text];
  const isWhole = equalTo(text);
  if (known.some(isWhole)) {
    const isPart = parts.some((part) => known.some((held) => equalTo(part)(held) && !isWhole(held)));
    if (isPart) throw new RangeError(`${key}=${text} could mean one value or several. Put each in quotes.`);
    return [text];
  }
  if (parts.includes("")) throw new RangeError(`${key}=${text} lacks a value beside a comma.`);
  return parts;
}

function equalTo(text) {
  const wanted = fromLiteral(text);
  const isGlob = wanted === text && /[*?]/.test(text);
  return (held) => isSame(held.value, wanted) || held.value === text || (isGlob && globFits(held.text, text));
}

/** Text that spells the value in another way, as "0.001" does 1e-3. */
function nearTo(text) {
  const wanted = fromLiteral(text);
  return ({ value }) => typeof wanted !== "string" && typeof value === "string" && isSame(speltBy(value), wanted);
}

/** Whether a value that no row has could be one of this key's. If not, it is a slip. */
function mayCome(text, known) {
  const wanted = fromLiteral(text);
  const kindOf = (value) => (isNumber(value) ? Number : value?.constructor);
  const isSpeltRight = wanted !== text || /^[\p{L}\d_./+*?-]+$/u.test(text);
  return isSpeltRight && (wanted === null || known.some(({ value }) => kindOf(value) === kindOf(wanted)));
}

function valuesText(known) {
  const texts = [...new Set(known.map((held) => held.shown ?? held.text))];
  if (texts.length <= MOST_VALUES_NAMED) return texts.length ? `They have: ${texts.join(", ")}.` : "";
  const numbers = known
    .map((held) => held.value)
    .filter(isOrdered)
    .map(Number);
  if (numbers.length) return `They range from ${extent(numbers).map(numberText).join(" to ")}.`;
  return `They have: ${texts.slice(0, MOST_VALUES_NAMED).join(", ")}, …`;
}
