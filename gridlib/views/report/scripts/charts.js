// What the charts share. Each panel can `draw` rows, and `point` at one.

const FADED = 0.45;
const FEW_VALUES = 6;

function numberText(number) {
  const size = Math.abs(number);
  const isExtreme = size && (size < 1e-3 || size >= 1e6);
  return isExtreme
    ? Number(number.toPrecision(3)).toExponential()
    : String(Number(number.toPrecision(size < 100 ? 4 : 6)));
}

function extent(numbers) {
  return numbers.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
}

const median = (numbers) => [...numbers].sort((a, b) => a - b)[numbers.length >> 1];

const suitsLog = ([low, high]) => low > 0 && high / low >= 20;

/** The axis ends just past its data. Whole powers of ten would leave a logarithmic one half empty. */
function scaleFor([low, high], isLog) {
  const powerOfTen = (number) => 10 ** Math.floor(Math.log10(number));
  const rounded = (number, unit, round) => Number((round(number / unit) * unit).toPrecision(12));
  let ends = [null, null];
  if (isLog && low <= high) {
    ends = [
      rounded(0.999 * low, powerOfTen(0.999 * low), Math.floor),
      rounded(1.001 * high, powerOfTen(1.001 * high), Math.ceil),
    ];
  } else if (low < high) {
    const unit = powerOfTen((high - low) / 2);
    ends = [rounded(low, unit, Math.floor), rounded(high, unit, Math.ceil)];
  }
  return { type: isLog ? "log" : "value", scale: true, min: ends[0], max: ends[1], ...axisLook() };
}

/** Long texts often differ only at their end, as the names of models do. */
function shortened(text, most) {
  const letters = Array.from(new Intl.Segmenter().segment(text), (part) => part.segment);
  const start = Math.floor(most / 3);
  return letters.length > most
    ? [...letters.slice(0, start), "…", ...letters.slice(start + 1 - most)].join("")
    : text || '""';
}

/** A column's axis, and each row's place on it. Texts are set evenly, and so are up to `few` numbers. */
function axisFor({ columns, rows }, place, letters, few = FEW_VALUES) {
  const isParameter = columns[place].kind === "parameter";
  const known = rows.map((row) => row.numbers[place]).filter((number) => number !== null);
  const isNumeric = rows.every((row) => row.numbers[place] !== null || row.cells[place] === "-");
  if (!isParameter || (isNumeric && new Set(known).size > few)) {
    const isUniform = isParameter && median(known) > extent(known)[1] / 4;
    return {
      axis: scaleFor(extent(known), suitsLog(extent(known)) && !isUniform),
      placeOn: (row) => row.numbers[place] ?? NaN,
    };
  }
  const data = [...new Set(sorted({ columns, rows }, { place, sign: 1 }).map((row) => row.cells[place]))];
  const look = axisLook((text) => shortened(text, letters));
  return { axis: { type: "category", data, ...look }, placeOn: (row) => data.indexOf(row.cells[place]) };
}

function axisLook(formatter = numberText) {
  return {
    axisLine: { lineStyle: { color: cssValue("--dim"), opacity: 0.5 } },
    axisTick: { show: false },
    axisLabel: { color: cssValue("--dim"), fontSize: 11, hideOverlap: true, formatter },
  };
}

/** The more lines there are, the lighter each is, so that the good ones stand out. */
function lineLook(view, row, lines) {
  const usual = Math.min(0.9, 0.2 + 10 / lines);
  const isWinner = view.winners.includes(row);
  const opacity = isWinner ? 1 : row.isFaded ? usual * FADED : usual;
  const color = view.colors.get(row);
  return {
    color,
    opacity,
    type: color === view.red ? "dotted" : "solid",
    width: isWinner && view.winners.length <= FEW_VALUES ? 2.6 : lines > 100 ? 1 : 1.6,
  };
}

/** `rowAt` and `valueAt` get an event of the mouse on a line or a point. */
function newChart(place, view, description, rowAt, valueAt) {
  withAttributes(place, { role: "img", "aria-label": `${description}. The table has each row's values.` });
  // Chromium prints a canvas that was only just drawn as an empty box.
  const chart = echarts.init(place, null, { renderer: isOnPaper() ? "svg" : "canvas" });
  const resizing = new ResizeObserver(() => (chart.isDisposed() ? resizing.disconnect() : chart.resize()));
  resizing.observe(place);
  chart.on("click", (event) => showDetails(view.stage, view.sheet, rowAt(event)));
  chart.setOption({
    animation: false,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    tooltip: {
      confine: true,
      backgroundColor: cssValue("--card"),
      borderColor: cssValue("--line"),
      textStyle: { color: cssValue("--text"), fontSize: 12 },
      formatter: (event) => element("div.tip", element("b.clamped", rowAt(event).name), element("p", valueAt(event))),
    },
  });
  return chart;
}

function highlight(chart, dataIndex) {
  chart.dispatchAction({ type: "downplay", seriesIndex: 0 });
  if (dataIndex.length) chart.dispatchAction({ type: "highlight", seriesIndex: 0, dataIndex });
}

const UNSEEN = { show: false };
const ruled = () => ({ axisLine: UNSEEN, splitLine: { show: true, lineStyle: { color: cssValue("--line") } } });
