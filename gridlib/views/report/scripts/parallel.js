// Parallel coordinates: a line for each row, through its parameters to its metric.

const AXIS_WIDTH = 100;
const FEW_VALUES = 6;

/** Long texts often differ only at their end, as the names of models do. */
function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most / 3)}…${text.slice(Math.floor(most / 3) + 1 - most)}` : text || '""';
}

/** An axis, and each row's place on it. */
function parallelAxis({ columns, rows }, place, width) {
  const { title, kind } = columns[place];
  const letters = Math.max(8, Math.floor(width / 7.5));
  const firstLine = new RegExp(`^(.{${letters - 6},${letters - 1}}[._/]|.{${letters}})`);
  const name = title.length > letters ? shortened(title, 2 * letters - 4).replace(firstLine, "$&\n") : title;
  const numbers = rows.map((row) => row.numbers[place]);
  const isNumeric = rows.every((row) => row.numbers[place] !== null || row.cells[place] === "-");
  if (kind === "metric" || (isNumeric && new Set(numbers).size > FEW_VALUES)) {
    const known = numbers.filter((number) => number !== null);
    const isUniform = kind !== "metric" && median(known) > extent(known)[1] / 4;
    return [{ name, ...scaleFor(extent(known), suitsLog(extent(known)) && !isUniform) }, numbers.map((number) => number ?? NaN)];
  }
  const data = [...new Set(sorted(rows, { place, sign: 1 }).map((row) => row.cells[place]))];
  const look = axisLook((text) => shortened(text, letters));
  return [{ name, type: "category", data, ...look }, rows.map((row) => data.indexOf(row.cells[place]))];
}

function parallelPanel(view, onBrush) {
  const { sheet, goal, worstFirst: rows } = view;
  const parameters = view.byEffect.filter((place) => sheet.columns[place].kind === "parameter");
  $("#settings").hidden = parameters.length + (goal >= 0) < 2;
  $("#settings").classList.toggle("wide", parameters.length > 7);
  if ($("#settings").hidden) return [];
  const room = $("#parallel").clientWidth - 100;
  // What matters most is next to the metric.
  const places = parameters.slice(0, Math.max(2, room / AXIS_WIDTH)).reverse().concat(goal < 0 ? [] : goal);
  const axes = places.map((place) => parallelAxis(sheet, place, Math.min(130, room / (places.length - 1))));
  const numbers = new Map(sheet.rows.map((row, number) => [row, number]));
  const rowOf = (event) => rows[event.dataIndex];
  const chart = newChart($("#parallel"), view, rowOf, (event) => goal >= 0 && `${view.metric}: ${rowOf(event).cells[goal]}`);
  const [color, text] = [cssValue("--accent"), { color: cssValue("--text") }];
  const halo = { textBorderColor: cssValue("--card"), textBorderWidth: 3, ...text };
  chart.setOption({
    parallel: { left: 44, right: 56, top: 42, bottom: 14 },
    parallelAxis: axes.map(([axis], dim) => ({
      ...axis, dim, nameGap: 12, nameTextStyle: text, nameTruncate: { maxWidth: 999 }, realtime: rows.length <= 200,
      axisLabel: { ...axis.axisLabel, ...halo }, areaSelectStyle: { color, borderColor: color, opacity: 0.25, width: 24 },
    })),
  });
  // ECharts draws a brush in opaque grey once another axis has been brushed.
  const paintBrushes = () => chart.getZr().storage.getDisplayList(true)
    .filter((part) => part.name === "main").forEach((part) => part.setStyle({ fill: color, stroke: color, opacity: 0.25 }));
  chart.on("axisareaselected", () => {
    const series = chart.getModel().getSeries()[0];
    const left = new Set(series.getRawIndicesByActiveState("inactive").map((number) => rows[number]));
    paintBrushes();
    onBrush((row) => !left.has(row));
  });
  let matched = null;
  return [{
    chart,
    draw() {
      if (matched === view.matches) return;  // It shows its own brushing.
      matched = view.matches;
      const data = rows.map((row) => ({
        value: axes.map(([, values]) => values[numbers.get(row)]),
        lineStyle: { ...lineLook(view, row, rows.length), ...(matched(row) ? {} : { opacity: 0.04 }) },
      }));
      const emphasis = { lineStyle: { width: 4, opacity: 1 } };
      chart.setOption({ series: { type: "parallel", smooth: 0.25, progressive: 0, inactiveOpacity: 0.04, emphasis, data } });
      paintBrushes();
    },
    point: (row) => highlight(chart, row ? [rows.indexOf(row)] : []),
  }];
}
