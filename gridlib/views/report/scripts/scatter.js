// The page's metric against a parameter, or against another metric.

function scatterPanel(view) {
  const { sheet, goal } = view;
  const isMeasure = (place) => ["metric", "cost"].includes(sheet.columns[place].kind) && place !== goal;
  const measures = [...sheet.columns.keys()].filter((place) => isMeasure(place) && varies(sheet, place));
  const places = [...view.parameters, ...measures];
  const hasPoints = sheet.rows.filter((row) => Number.isFinite(row.numbers[goal])).length > 1;
  $("#scatter").hidden = !(hasPoints && places.length);
  if ($("#scatter").hidden) return [];
  const keyOf = (place) => `${sheet.columns[place].kind} ${sheet.columns[place].name}`;
  const against = () => places.find((place) => keyOf(place) === choices.against) ?? places[0];
  fill($("#measured"), view.metric, " ", element("small", "against"));
  fill(
    $("#against"),
    places.map((place) => new Option(sheet.columns[place].title, keyOf(place), false, place === against())),
  );
  let shown = [];
  let drawn = [];
  const rowAt = (event) => drawn[event.dataIndex];
  const valueAt = (event) =>
    [against(), goal].map((place) => `${sheet.columns[place].title}: ${rowAt(event).cells[place]}`).join(", ");
  const chart = newChart($("#points"), view, `${view.metric} of each row, against the chosen column`, rowAt, valueAt);

  function draw(rows) {
    // A 0 beside powers of ten, or a row without the parameter, has no place on a scale.
    const isPositive = sheet.rows.every((row) => row.numbers[against()] > 0);
    const x = axisFor(sheet, against(), 14, isPositive ? 2 : FEW_VALUES);
    shown = rows;
    drawn = rows.filter((row) => Number.isFinite(x.placeOn(row)) && row.numbers[goal] !== null);
    chart.setOption(scatterOption(view, drawn, x), { replaceMerge: ["xAxis", "yAxis", "series"] });
  }

  $("#against").onchange = () => {
    choices.against = $("#against").value;
    draw(shown);
  };
  return [{ chart, draw, point: (row) => highlight(chart, drawn.includes(row) ? [drawn.indexOf(row)] : []) }];
}

function varies(sheet, place) {
  return sheet.rows.some((row) => row.cells[place] !== sheet.rows[0].cells[place]);
}

/** A mean has a bar for its margin. A row that is not ranked, such as a stopped run, is hollow. */
function scatterOption(view, rows, x) {
  const { sheet, goal } = view;
  const ys = rows.map((row) => row.numbers[goal]);
  const isLog = suitsLog(extent(ys));
  const floor = isLog ? extent(ys)[0] / 2 : -Infinity;
  const ends = (row) => [-1, 1].map((side) => Math.max(floor, row.numbers[goal] + side * (row.margins?.[goal] ?? 0)));
  const dot = (row) => {
    const color = view.colors.get(row);
    const isHollow = row.isFaded || whyUnranked(sheet, row, goal);
    const symbolSize = view.winners.includes(row) ? 12 : rows.length > 200 ? 5 : 8;
    const itemStyle = { color: isHollow ? "transparent" : color, borderColor: color, borderWidth: 1.2, opacity: 0.9 };
    return { value: [x.placeOn(row), row.numbers[goal]], symbolSize, itemStyle };
  };
  const bar = (row) => ({
    coords: ends(row).map((y) => [x.placeOn(row), y]),
    lineStyle: { color: view.colors.get(row), opacity: 0.6, width: 1.4 },
  });
  return {
    grid: { left: 4, right: 18, top: 12, bottom: 10 },
    xAxis: { ...x.axis, axisLine: UNSEEN, splitLine: UNSEEN },
    yAxis: { ...scaleFor(extent(rows.flatMap(ends)), isLog), ...ruled() },
    series: [
      { type: "scatter", progressive: 0, emphasis: { scale: 1.8 }, data: rows.map(dot) },
      {
        type: "lines",
        coordinateSystem: "cartesian2d",
        silent: true,
        progressive: 0,
        z: 1,
        data: rows.filter((row) => row.margins?.[goal]).map(bar),
      },
    ],
  };
}
