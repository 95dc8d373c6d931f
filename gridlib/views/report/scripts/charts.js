// What the parallel coordinates and the curves share. Each can `draw` rows, and `point` at one.

const FADED = 0.45;

function numberText(number) {
  const size = Math.abs(number);
  const isExtreme = size && (size < 1e-3 || size >= 1e6);
  return isExtreme ? Number(number.toPrecision(3)).toExponential() : String(Number(number.toPrecision(size < 100 ? 4 : 6)));
}

function extent(numbers) {
  return numbers.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
}

const median = (numbers) => [...numbers].sort((a, b) => a - b)[numbers.length >> 1];

const suitsLog = ([low, high]) => low > 0 && high / low >= 20;

/** A logarithmic axis ends just past its data, since whole powers of ten would leave it half empty. */
function scaleFor([low, high], isLog) {
  const rounded = (number, round) => {
    const unit = 10 ** Math.floor(Math.log10(number));
    return round(number / unit) * unit;
  };
  const [min, max] = isLog && low <= high ? [rounded(0.999 * low, Math.floor), rounded(1.001 * high, Math.ceil)] : [null, null];
  return { type: isLog ? "log" : "value", scale: true, min, max, ...axisLook() };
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
  const opacity = row === view.winner ? 1 : row.isFaded ? usual * FADED : usual;
  const color = view.colors.get(row);
  return { color, opacity, type: color === view.red ? "dotted" : "solid", width: row === view.winner ? 3 : lines > 100 ? 1 : 1.6 };
}

/** `rowOf` and `valueOf` get an event of the mouse on a line. */
function newChart(place, view, rowOf, valueOf) {
  const chart = echarts.init(place);
  const resizing = new ResizeObserver(() => chart.isDisposed() ? resizing.disconnect() : chart.resize());
  resizing.observe(place);
  chart.on("click", (event) => showDetails(view.stage, view.sheet, rowOf(event)));
  chart.setOption({
    animation: false,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    tooltip: {
      confine: true,
      backgroundColor: cssValue("--card"),
      borderColor: cssValue("--line"),
      textStyle: { color: cssValue("--text"), fontSize: 12 },
      formatter: (event) => element("div.tip", element("b.clamped", rowOf(event).name), element("p", valueOf(event))),
    },
  });
  return chart;
}

function highlight(chart, dataIndex) {
  chart.dispatchAction({ type: "downplay", seriesIndex: 0 });
  if (dataIndex.length) chart.dispatchAction({ type: "highlight", seriesIndex: 0, dataIndex });
}
