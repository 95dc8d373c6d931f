// The lines in a chart of curves. A line has a row, its `coords` and its `lineStyle`.

const FEW_LINES = 20; // Up to so many, a smoothed line has its own values faintly behind it.

function heightAt(coords, x) {
  const after = coords.findIndex((point) => point[0] >= x);
  const [x0, y0] = coords[Math.max(0, after - 1)];
  const [x1, y1] = coords[after];
  return x1 === x0 ? y1 : y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

/** As far as all of them go, so that n is the same throughout. */
function meanCurve(curves) {
  const low = Math.max(...curves.map((curve) => curve[0][0]));
  const high = Math.min(...curves.map((curve) => curve.at(-1)[0]));
  const xs = curves[0].map(([x]) => x).filter((x) => low <= x && x <= high);
  return xs.map((x) => [x, curves.reduce((sum, curve) => sum + heightAt(curve, x), 0) / curves.length]);
}

/** A mean whose weights fall by e at each `width`, to both sides, so that it does not lag. */
function smoothed(coords, width) {
  const sweep = (points) => {
    let sum = 0;
    let weight = 0;
    return points.map(([x, y], place) => {
      const kept = place && Math.exp(-Math.abs(x - points[place - 1][0]) / width);
      sum = kept * sum + y;
      weight = kept * weight + 1;
      return { sum, weight };
    });
  };
  const before = sweep(coords);
  const after = sweep([...coords].reverse()).reverse();
  return coords.map(([x, y], n) => [x, (before[n].sum + after[n].sum - y) / (before[n].weight + after[n].weight - 1)]);
}

/** A row of means has a line for the mean of its completed XPs, and a faint one for each XP. */
function linesOf(view, rows, curves) {
  const { stage } = view;
  const width = smoothingWidth(stage);
  const zipped = ([xs, ys]) => ys.map((y, n) => [stage.curves.xs[xs][n], y]);
  const given = (id) => zipped(curves[id]);
  const even = (id) => zipped(curves[id].slice(-2)); // Without the extremes that a thinned curve keeps.
  const smooth = (id) => (width ? smoothed(even(id), width) : given(id));
  const lines = rows.flatMap((row) => {
    const ids = row.xps.filter((id) => id in curves);
    const look = lineLook(view, row, rows.length);
    const faint = { ...look, width: 1, opacity: look.opacity / 5 };
    const completed = ids.filter((id) => stage.xps[id].state === "completed");
    if (ids.length > 1 && completed.length) {
      const mean = meanCurve(completed.map(even));
      const coords = width ? smoothed(mean, width) : mean;
      return [
        ...ids.map((id) => ({ row, id, coords: smooth(id), lineStyle: faint })),
        { row, coords, lineStyle: look, isMean: true },
      ];
    }
    const behind = width && rows.length <= FEW_LINES ? ids : [];
    return [
      ...behind.map((id) => ({ row, id, coords: given(id), lineStyle: faint, isGiven: true })),
      ...ids.map((id) => ({ row, id, coords: smooth(id), lineStyle: look })),
    ];
  });
  const trunkLook = { color: cssValue("--dim"), width: 1.2, opacity: 0.7, type: "dashed" };
  const trunks = hiddenTrunks(view, rows)
    .filter(({ id }) => id in curves)
    .map(({ row, id }) => ({ row, id, coords: smooth(id), lineStyle: trunkLook }));
  return [...trunks, ...lines].filter(({ coords }) => coords.length);
}

/** A branch's curve begins on its source's, so that one is drawn even if the filter leaves it out. */
function hiddenTrunks({ stage, sheet }, rows) {
  const shown = new Set(rows.flatMap((row) => row.xps));
  const lineages = new Set(shown);
  lineages.forEach((id) => "source" in stage.xps[id] && lineages.add(stage.xps[id].source));
  const hidden = [...lineages].filter((id) => !shown.has(id));
  return hidden.map((id) => ({ id, row: rowWith(sheet, id) })).filter(({ row }) => row);
}

/** In units of the x axis. The slider goes from nothing to a twentieth of the longest run. */
function smoothingWidth(stage) {
  const { valueAsNumber, max } = $("#smoothing");
  if (!valueAsNumber) return 0;
  const [low, high] = extent(stage.curves.xs.flatMap((xs) => [xs[0], xs.at(-1)]));
  return ((valueAsNumber / max) ** 2 * (high - low)) / 20;
}

function smoothingText(stage) {
  const width = smoothingWidth(stage);
  const unit = stage.curves.axis === "entry" ? "entries" : `${stage.curves.axis}s`;
  return width ? `±${Number(width.toPrecision(2))} ${unit}` : "off";
}
