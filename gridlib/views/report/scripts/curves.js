// A metric's curves. A line is a row, its `coords` and its `lineStyle`.

const DIVERGED = 100;  // A curve that gets so many times as high as most may leave the chart.

function valueAt(coords, x) {
  const after = coords.findIndex(([own]) => own >= x);
  const [[x0, y0], [x1, y1]] = [coords[Math.max(0, after - 1)], coords[after]];
  return x1 === x0 ? y1 : y0 + (y1 - y0) * (x - x0) / (x1 - x0);
}

/** As far as all of them go, so that n is the same throughout. */
function meanCurve(curves) {
  const [low, high] = [Math.max(...curves.map((own) => own[0][0])), Math.min(...curves.map((own) => own.at(-1)[0]))];
  const xs = curves[0].map(([x]) => x).filter((x) => low <= x && x <= high);
  return xs.map((x) => [x, curves.reduce((sum, own) => sum + valueAt(own, x), 0) / curves.length]);
}

/** A row of means has a line for the mean of its completed XPs, and a faint one for each XP. */
function linesOf(view, row, curves, rows) {
  const { stage } = view;
  const coordsOf = (id) => curves[id][1].map((y, n) => [stage.curves.xs[curves[id][0]][n], y]);
  const [ids, look] = [row.xps.filter((id) => id in curves), lineLook(view, row, rows)];
  const completed = ids.filter((id) => stage.xps[id].state === "completed");
  const hasMean = ids.length > 1 && completed.length > 0;
  const lineStyle = hasMean ? { ...look, width: 1, opacity: look.opacity / 5 } : look;
  const mean = hasMean ? [{ row, coords: meanCurve(completed.map(coordsOf)), lineStyle: look, isMean: true }] : [];
  return [...ids.map((id) => ({ row, id, coords: coordsOf(id), lineStyle })), ...mean].filter(({ coords }) => coords.length);
}

/** It waits until it is in sight or `catchUp` is called, since a grid may have dozens of metrics. */
function curvesPanel(view, parent, [metric, curves]) {
  const { axis } = view.stage.curves;
  const [place, log] = [element("div.chart"), Object.assign(element("input"), { type: "checkbox" })];
  const heading = element("h2", metric, element("small", `by ${axis}`), element("label.dim", log, "log"));
  parent.append(element("section.curves", heading, place));
  const range = extent(Object.values(curves).flatMap(([, ys]) => extent(ys)));
  log.checked = suitsLog(range);
  log.parentElement.hidden = range[0] <= 0;
  let [series, shown, isDue, isInSight, mouseX] = [[[], []], [], false, false, 0];
  const lineOf = (event) => series[event.seriesIndex][event.dataIndex];
  const chart = newChart(place, view, (event) => lineOf(event).row, (event) => {
    const [{ coords, isMean }, wanted] = [lineOf(event), chart.convertFromPixel({ xAxisIndex: 0 }, mouseX)];
    const [x, y] = coords.reduce((a, b) => (Math.abs(b[0] - wanted) < Math.abs(a[0] - wanted) ? b : a));
    return `${isMean ? "mean " : ""}${metric} at ${axis} ${x}: ${numberText(y)}`;
  });
  place.addEventListener("mousemove", (event) => { mouseX = event.offsetX; }, true);

  function drawIfDue(isWanted = isInSight) {
    if (!(isDue && isWanted) || chart.isDisposed()) return;
    isDue = false;
    const lines = shown.flatMap((row) => linesOf(view, row, curves, shown.length));
    series = [lines.filter(({ coords }) => coords[1]), lines.filter(({ coords }) => !coords[1])];
    chart.setOption(curvesOption(...series, log.checked));
  }

  log.onchange = () => { isDue = true; drawIfDue(); };
  new IntersectionObserver((seen) => { isInSight = seen.at(-1).isIntersecting; drawIfDue(); }).observe(place);
  return {
    chart,
    catchUp: () => drawIfDue(true),
    draw(rows) { [shown, isDue] = [rows, true]; drawIfDue(); },
    point: (row) => isInSight && highlight(chart, [...series[0].keys()].filter((n) => series[0][n].row === row)),
  };
}

function curvesOption(lines, dots, isLog) {
  const extents = (axis) => [...lines, ...dots].map(({ coords }) => extent(coords.map((own) => own[axis])));
  const [xs, heights] = [extent(extents(0).flat()), extents(1)];
  const usual = median(heights.map(([, high]) => high));
  const ys = extent(heights.flatMap(([low, high]) => (usual > 0 && high > DIVERGED * usual ? [Math.min(low, usual)] : [low, high])));
  const [min, max] = xs[0] < xs[1] ? xs : [null, null];
  const [unseen, ruled] = [{ show: false }, { show: true, lineStyle: { color: cssValue("--line") } }];
  const icons = { iconStyle: { borderColor: cssValue("--dim") }, itemSize: 13, top: 0, right: 0, padding: 1, showTitle: false };
  return {
    grid: { left: 4, right: 14, top: 26, bottom: 4 },
    xAxis: { type: "value", min, max, ...axisLook(), axisLine: unseen, splitLine: unseen },
    yAxis: { ...scaleFor(ys, isLog), axisLine: unseen, splitLine: ruled },
    toolbox: { ...icons, feature: { dataZoom: { filterMode: "none" } } },
    series: [
      { type: "lines", coordinateSystem: "cartesian2d", polyline: true, clip: true, progressive: 0,
        emphasis: { lineStyle: { width: 3, opacity: 1 } }, data: lines.map(({ row, ...line }) => line) },
      { type: "scatter", symbolSize: 6, data: dots.map(({ id, coords, lineStyle }) => ({ id, value: coords[0], itemStyle: lineStyle })) },
      // A series of lines has no say in the axes' ranges, so two unseen points span them.
      { type: "scatter", symbolSize: 0, silent: true, data: heights.length ? [[xs[0], ys[0]], [xs[1], ys[1]]] : [] },
    ],
  };
}
