// A chart of one metric's curves.

const DIVERGED = 100; // A curve that gets so many times as high as most may leave the chart.

/** It waits until it is in sight or `catchUp` is called, since a grid may have dozens of metrics. */
function curvesPanel(view, insert, [metric, curves]) {
  const { stage } = view;
  const { axis } = stage.curves;
  const heights = extent(Object.values(curves).flatMap(([, ys]) => extent(ys)));
  const whole = extent(Object.values(curves).flatMap(([xs]) => extent(stage.curves.xs[xs])));
  if (!choices.looks.has(metric)) choices.looks.set(metric, { isLog: suitsLog(heights), zoom: null });
  const look = choices.looks.get(metric);
  const change = (changes) => {
    Object.assign(look, changes);
    isDue = true;
    drawIfDue(true);
  };
  const onZoom = (zoom) => change({ zoom });
  const log = Object.assign(element("input"), {
    type: "checkbox",
    checked: look.isLog,
    onchange: () => change({ isLog: log.checked, zoom: null }),
  });
  const title = element("h2", metric, element("small", `by ${axis}`));
  const place = element("div.chart");
  const controls = [
    heights[0] > 0 && element("label.dim", log, "log"),
    zoomButtons(metric, whole, () => look.zoom, onZoom),
  ];
  insert(element("section.curves", element("div.heading", title, controls), place));

  let series = [[], []];
  let shown = [];
  let isDue = false;
  let isInSight = false;
  let mouseX = 0;
  const lineAt = (event) => series[event.seriesIndex][event.dataIndex];
  const chart = newChart(
    place,
    view,
    `Curves of ${metric}`,
    (event) => lineAt(event).row,
    (event) => {
      const { coords, isMean, isGiven, id, isFork } = lineAt(event);
      const wanted = chart.convertFromPixel({ xAxisIndex: 0 }, mouseX);
      const [x, y] = coords.reduce((a, b) => (Math.abs(b[0] - wanted) < Math.abs(a[0] - wanted) ? b : a));
      if (isFork) return `branches from #${stage.xps[id].source} at ${axis} ${x}`;
      const kind = [smoothingWidth(stage) && !isGiven && "smoothed", isMean && "mean", metric]
        .filter(Boolean)
        .join(" ");
      return `${kind} at ${axis} ${x}: ${numberText(y)}`;
    },
  );
  place.addEventListener(
    "mousemove",
    (event) => {
      mouseX = event.offsetX;
    },
    true,
  );
  zoomByDragging(place, chart, onZoom);

  function drawIfDue(isWanted) {
    if (!(isDue && isWanted) || chart.isDisposed()) return;
    isDue = false;
    const lines = linesOf(view, shown, curves);
    const branches = lines.filter(({ id, isGiven }) => !isGiven && "source" in (stage.xps[id] ?? {}));
    const forks = branches.map((line) => ({ ...line, coords: [line.coords[0]], isFork: true }));
    series = [lines.filter(({ coords }) => coords[1]), [...lines.filter(({ coords }) => !coords[1]), ...forks]];
    chart.setOption(curvesOption(...series, look));
  }

  new IntersectionObserver((seen) => {
    isInSight = seen.at(-1).isIntersecting;
    drawIfDue(isInSight);
  }).observe(place);
  return {
    chart,
    catchUp: () => drawIfDue(true),
    draw(rows) {
      shown = rows;
      isDue = true;
      drawIfDue(isInSight);
    },
    point: (row) =>
      isInSight &&
      highlight(
        chart,
        [...series[0].keys()].filter((n) => series[0][n].row === row && !series[0][n].isGiven),
      ),
  };
}

/** The y range that the lines have between these two x values. */
function heightsWithin(lines, [low, high]) {
  const within = ({ coords }) => coords.filter(([x]) => low <= x && x <= high).map(([, y]) => y);
  const heights = lines
    .map(within)
    .filter((ys) => ys.length)
    .map(extent);
  const usual = median(heights.map(([, top]) => top));
  return extent(
    heights.flatMap(([bottom, top]) =>
      usual > 0 && top > DIVERGED * usual ? [Math.min(bottom, usual)] : [bottom, top],
    ),
  );
}

function curvesOption(lines, dots, { isLog, zoom }) {
  const all = [...lines, ...dots];
  const xs = zoom?.xs ?? extent(all.flatMap(({ coords }) => extent(coords.map(([x]) => x))));
  const ys = zoom?.ys ?? heightsWithin(all, xs);
  const [min, max] = xs[0] < xs[1] ? xs : [null, null];
  const ring = { opacity: 1, borderColor: cssValue("--text"), borderWidth: 1.5 };
  const dot = ({ id, coords, lineStyle, isFork }) => ({
    id,
    isFork,
    value: coords[0],
    itemStyle: isFork ? { ...lineStyle, ...ring } : lineStyle,
  });
  return {
    grid: { left: 4, right: 14, top: 12, bottom: 4 },
    xAxis: { type: "value", min, max, ...axisLook(), axisLine: UNSEEN, splitLine: UNSEEN },
    yAxis: { ...scaleFor(ys, isLog), ...(zoom?.ys && { min: ys[0], max: ys[1] }), ...ruled() },
    series: [
      {
        type: "lines",
        coordinateSystem: "cartesian2d",
        polyline: true,
        clip: true,
        progressive: 0,
        emphasis: { lineStyle: { width: 3, opacity: 1 } },
        data: lines.map(({ row, ...line }) => line),
      },
      { type: "scatter", symbolSize: 8, z: 5, data: dots.map(dot) },
      // A series of lines has no say in the axes' ranges, so two unseen points span them.
      {
        type: "scatter",
        symbolSize: 0,
        silent: true,
        data:
          ys[0] <= ys[1]
            ? [
                [xs[0], ys[0]],
                [xs[1], ys[1]],
              ]
            : [],
      },
    ],
  };
}
