// Zooming a chart of curves, with buttons or by dragging a box. A zoom has `xs`, and perhaps `ys`.

const SHORTEST_DRAG = 8;

/** Closer in, it keeps the right edge, since the end of a run is what is compared. */
function zoomButtons(metric, whole, current, onZoom) {
  const move = (factor, shift) => () => {
    const [low, high] = current()?.xs ?? whole;
    const span = (high - low) * factor;
    const end = Math.min(whole[1], Math.max(whole[0] + span, high + shift * span));
    onZoom(span < whole[1] - whole[0] ? { xs: [end - span, end] } : null);
  };
  const actions = [
    ["+", "Zoom in", move(1 / 2, 0)],
    ["−", "Zoom out", move(2, 0)],
    ["‹", "Move left", move(1, -1 / 2)],
    ["›", "Move right", move(1, 1 / 2)],
  ];
  const buttons = actions.map(([sign, title, act]) =>
    withAttributes(button("button", sign, act), { title, "aria-label": title }),
  );
  return withAttributes(element("div.zoom", buttons), { role: "group", "aria-label": `View of ${metric}` });
}

/** A finger scrolls the page instead. A double click undoes the zoom. */
function zoomByDragging(place, chart, onZoom) {
  const box = element("div.box");
  const spotOf = (event) => {
    const { left, top } = place.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  place.ondblclick = () => onZoom(null);
  place.onmousedown = (down) => {
    const corners = (event) => [spotOf(down), spotOf(event)];
    const sides = (points) => [0, 1].map((axis) => extent(points.map((point) => point[axis])));
    const drag = new AbortController();
    addEventListener(
      "mousemove",
      (event) => {
        const [[left, right], [top, bottom]] = sides(corners(event));
        Object.assign(box.style, {
          left: `${left}px`,
          top: `${top}px`,
          width: `${right - left}px`,
          height: `${bottom - top}px`,
        });
        place.append(box);
      },
      { signal: drag.signal },
    );
    addEventListener(
      "mouseup",
      (event) => {
        drag.abort();
        box.remove();
        const [isWide, isHigh] = sides(corners(event)).map(([low, high]) => high - low >= SHORTEST_DRAG);
        const [xs, ys] = sides(corners(event).map((point) => chart.convertFromPixel({ gridIndex: 0 }, point)));
        if (isWide) onZoom({ xs, ys: isHigh ? ys : null });
      },
      { signal: drag.signal },
    );
  };
}
