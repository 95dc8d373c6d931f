// The first card: the study's answer, or else the best config by the page's metric.

const MOST_CHIPS = 8;

function answerCard({ answer, checks }, { findings, metric }) {
  const doubts = [...checks, ...(findings?.headline?.checks ?? [])].map((check) => element("p.check", check));
  if (answer) {
    const caveats = answer.caveats.map((caveat) => element("p.dim", caveat));
    const title = element("h2", "The answer", element("small", answer.title));
    if (answer.lines) return [title, comparisonTable(answer, [doubts, caveats])];
    return [title, element("div.headlines", answer.headlines.map(headline)), doubts, caveats];
  }
  if (findings) return [element("h2", findings.headline.title), headline(findings.headline), doubts];
  const why = metric ? `Say above whether a lower or a higher ${metric} is better.` : "No XP has pushed a metric.";
  return [element("h2", "Best config"), element("p.dim", why), doubts];
}

function headline({ figure, metric, settings, words, xp }) {
  if (!figure) return element("p.dim", words);
  const number = element(
    "p.figure",
    button("button", figure, () => showConfig(xp)),
    " ",
    element("small", metric),
  );
  return element("div", number, chips(settings), element("p", words));
}

function chips(settings) {
  const shown = settings
    .slice(0, MOST_CHIPS)
    .map(([key, value]) => element("span", element("small", `${key} `), value));
  const more = settings.length > MOST_CHIPS && element("small", `and ${settings.length - MOST_CHIPS} more`);
  return shown.length > 0 && element("div.chips", shown, more);
}

function comparisonTable({ titles, lines, sentences }, remarks) {
  const title = (scope) => (text) => withAttributes(element("th", text), { scope });
  const cell = ({ figure, isBold, settings, xp }) => {
    const number = xp === null ? figure : button(isBold ? "button.best" : "button", figure, () => showConfig(xp));
    return element("td", element("p.figure", number), chips(settings));
  };
  const rows = lines.map(([name, cells]) => element("tr", title("row")(name), cells.map(cell)));
  const table = element("table", element("thead", element("tr", titles.map(title("col")))), element("tbody", rows));
  const how = element("details.dim", element("summary", "What is bold"), content.method);
  how.open = isOnPaper();
  const words = element(
    "div.words",
    sentences.map((sentence) => element("p.sentence", sentence)),
    remarks,
    how,
  );
  return element("div.comparison", element("div.cells", table), words);
}
