// Parallel coordinates: a line for each row, through its parameters to its metric.
// A range that is dragged along an axis filters the whole page.

const AXIS_WIDTH = 100;

/** A range holds on another sheet only if the column's axis is the same there. */
function rangesOn(sheet) {
  return choices.ranges.flatMap((range) => {
    const place = sheet.columns.findIndex((column) => column.name === range.name && column.kind === range.kind);
    const { axis, placeOn } = place >= 0 ? axisFor(sheet, place, 0) : {};
    if (!axis || !isSame(axis.data, range.data)) return [];
    const holds = (row) => range.intervals.some(([low, high]) => low <= placeOn(row) && placeOn(row) <= high);
    return [{ range, place, holds }];
  });
}

function rangeText({ title, data, intervals }) {
  const parts = intervals.map(([low, high]) =>
    data
      ? data.filter((_, place) => low <= place && place <= high).join(", ")
      : `${numberText(low)} to ${numberText(high)}`,
  );
  return `${title}: ${parts.filter(Boolean).join(", ") || "none"}`;
}

function axisTitle(title, letters) {
  const firstLine = new RegExp(`^(.{${letters - 6},${letters - 1}}[._/]|.{${letters}})`, "u");
  return title.length > letters ? shortened(title, 2 * letters - 4).replace(firstLine, "$&\n") : title;
}

function parallelPanel(view, onRanges) {
  const { sheet, goal, parameters } = view;
  $("#settings").hidden = parameters.length + (goal >= 0) < 2;
  $("#settings").classList.toggle("wide", parameters.length > 4);
  if ($("#settings").hidden) return [];
  const room = $("#parallel").clientWidth - 100;
  // What matters most is next to the metric. An axis with a range stays, even that of an earlier metric.
  const fitting = parameters.slice(0, Math.max(2, room / AXIS_WIDTH)).reverse();
  const ranged = rangesOn(sheet)
    .map(({ place }) => place)
    .filter((place) => place !== goal);
  const places = [...new Set([...fitting, ...ranged, goal])].filter((place) => place >= 0);
  const letters = Math.max(8, Math.floor(Math.min(130, room / (places.length - 1)) / 7.5));
  const axes = places.map((place) => axisFor(sheet, place, letters));
  let drawn = [];
  const rowAt = (event) => drawn[event.dataIndex];
  const valueAt = (event) => goal >= 0 && `${view.metric}: ${rowAt(event).cells[goal]}`;
  const chart = newChart($("#parallel"), view, "Each row as a line through its settings", rowAt, valueAt);
  const color = cssValue("--accent");
  const text = { color: cssValue("--text") };
  const halo = { textBorderColor: cssValue("--card"), textBorderWidth: 3, ...text };
  chart.setOption({
    parallel: { left: 44, right: 56, top: 42, bottom: 14 },
    parallelAxis: axes.map(({ axis }, dim) => ({
      ...axis,
      dim,
      name: axisTitle(sheet.columns[places[dim]].title, letters),
      nameGap: 12,
      nameTextStyle: text,
      nameTruncate: { maxWidth: 999 },
      realtime: sheet.rows.length <= 200,
      axisLabel: { ...axis.axisLabel, ...halo },
      areaSelectStyle: { color, borderColor: color, opacity: 0.25, width: 24 },
    })),
    series: {
      type: "parallel",
      smooth: 0.25,
      progressive: 0,
      inactiveOpacity: 0.04,
      emphasis: { lineStyle: { width: 4, opacity: 1 } },
    },
  });
  for (const { range, place } of rangesOn(sheet)) {
    chart.dispatchAction({
      type: "axisAreaSelect",
      parallelAxisIndex: places.indexOf(place),
      intervals: range.intervals,
    });
  }
  // ECharts paints a range opaque grey whenever it draws it anew.
  chart.on("rendered", () => {
    const grey = chart
      .getZr()
      .storage.getDisplayList()
      .filter((part) => part.name === "main" && part.style.fill !== color);
    grey.forEach((part) => part.setStyle({ fill: color, stroke: color, opacity: 0.25 }));
  });
  chart.on("axisareaselected", () => {
    const ranges = places.map((place, dim) => {
      const { name, kind, title } = sheet.columns[place];
      return {
        name,
        kind,
        title,
        data: axes[dim].axis.data,
        intervals: chart.getModel().getComponent("parallelAxis", dim).activeIntervals,
      };
    });
    onRanges(ranges.filter((range) => range.intervals.length));
  });
  let matching = null;
  return [
    {
      chart,
      draw() {
        if (matching === view.matching) return; // It fades the rows outside its ranges by itself.
        matching = view.matching;
        drawn = view.worstFirst.filter((row) => matching.has(row));
        const line = (row) => ({
          value: axes.map(({ placeOn }) => placeOn(row)),
          lineStyle: lineLook(view, row, drawn.length),
        });
        chart.setOption({ series: { data: drawn.map(line) } });
      },
      point: (row) => highlight(chart, drawn.includes(row) ? [drawn.indexOf(row)] : []),
    },
  ];
}
