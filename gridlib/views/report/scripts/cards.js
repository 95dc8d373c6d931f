// The cards beside the answer: which parameters matter, and what it all cost.

const MOST_EFFECTS = 6;

function effectsCard({ stage, effects, metric }) {
  if (!effects.length) return [];
  const lines = effects.slice(0, MOST_EFFECTS).map(([parameter, share, verdict, isClear]) => {
    const bar = element(isClear ? "div" : "div.unclear");
    bar.style.width = `${100 * share}%`;
    const percent = element("span", share !== null && `${Math.round(100 * share)}%`);
    return [element("span", parameter), element("div.bar", bar), percent, element("small", verdict)];
  });
  const note = element("small", `for ${metric}, on average over the other settings`);
  const isRaced = Object.values(stage.xps).some((xp) => xp.state === "stopped");
  const caveat = isRaced && element("p.dim", "Stopped runs count with their last value.");
  return [element("h2", "What matters", note), element("div.effects", lines), caveat];
}

function costText({ time, gpu }) {
  return time && time + (gpu ? `, ${gpu} GPU hours` : "");
}

function costCard(content, stage) {
  const { time, gpu, unknown } = content.cost;
  const parts = content.states.map(([state, number]) => {
    const part = inState(state, element("div"));
    part.style.flex = number;
    return part;
  });
  const states = content.states.map(([state, number]) => [
    inState(state, element("span.state", `${number.toLocaleString("en")} ${state}`)),
    " ",
  ]);
  const lines = [
    gpu && `${time} of run time.`,
    gpu && unknown && `GPUs are not known for ${count(unknown, "XP")}.`,
    content.stages.length > 1 && stage.cost.time && `The stage ${stage.name} took ${costText(stage.cost)}.`,
    ...content.savings,
  ];
  return [
    element("h2", "Cost"),
    element("p.figure", gpu ?? time ?? "-", " ", element("small", gpu ? "GPU hours" : "of run time")),
    element("div.bar", parts),
    element("p.dim", states),
    element("p.dim", lines.filter(Boolean).join(" ")),
  ];
}
