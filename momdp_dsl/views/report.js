// The report's controls and tables. Text enters the page through `textContent` alone, so no name can become markup.

const LISTED_POINTS = 60;
const byId = (id) => document.getElementById(id);
const counted = (count) => count.toLocaleString("en");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillTable(id, header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((textContent) => element(tag, { textContent })));
  const body = element("tbody", {}, ...rows.map((cells) => line("td", cells)));
  byId(id).replaceChildren(element("thead", {}, line("th", header)), body);
  return body.rows;
}

async function unpacked(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = await unpacked(byId("data").textContent);
const chain = data.chain && new Chain(data.chain);
const labels = data.objectives.map(
  (name, at) => `${name} (${data.senses[at] === "maximize" ? "higher" : "lower"} is better)`,
);

function showPolicy(point) {
  const missing = `This page had no room for it. Try \`momdp simulate RESULT --point ${point} --trace\`.`;
  const { table, noTable, spread } = chain
    ? { table: chain.table(point, data.mostRows), spread: chain.spread(point) }
    : (data.details[point] ?? { noTable: missing });
  byId("detail").hidden = false;
  showSpread(spread);
  fillTable("policy", table?.header ?? [], table?.rows ?? []);
  byId("policy-note").textContent = table ? remarkOn(table) : noTable[0].toUpperCase() + noTable.slice(1);
}

function remarkOn({ header, rows, total_rows: total }) {
  const cut = total > rows.length ? `, of which ${rows.length} are shown; \`momdp pick --out\` writes all` : "";
  const memory = " The policy remembers its way: take a rule's action, then go to the next state's rule.";
  return `${counted(total)} ${total === 1 ? "row" : "rows"}${cut}.${header.at(-1) === "then" ? memory : ""}`;
}

function showSpread(spread) {
  byId("histograms").hidden = byId("spread").hidden = !spread;
  if (!spread) {
    byId("spread-note").textContent = "Not known for this policy.";
    return;
  }
  const cut = spread.cut ? ` ${spread.cut} of them were cut short at ${counted(LONGEST_EPISODE)} steps.` : "";
  const sampled = spread.episodes && `Sampled, in ${counted(spread.episodes)} episodes.${cut}`;
  byId("spread-note").textContent = sampled || "Exact, over all episodes.";
  spread.marginals.forEach((marginal, at) => drawHistogram(byId("histograms").children[at], labels[at], marginal));
  const rows = spread.marginals.map((marginal, at) => {
    const figures = [...meanAndDeviation(marginal), ...[0.05, 0.5, 0.95].map((level) => quantile(marginal, level))];
    return [data.objectives[at], ...figures.map((figure) => shown(figure, 5))];
  });
  fillTable("spread", ["", "mean", "st. dev.", "5%", "median", "95%"], rows);
}

class FrontView {
  constructor(front) {
    this.front = front;
    this.everyPoint = this.matching = [...front.points[0].keys()];
    byId("front").hidden = byId("stepper").hidden = false;
    this.scatter = new Scatter(byId("scatter"), front, labels, (point) => this.choose(point), () => this.draw());
    this.selectors = this.addSelectors();
    this.bounds = data.objectives.map((name, at) => this.addFilter(name, front.points[at]));
    const index = Object.assign(byId("index"), { max: this.everyPoint.length - 1 });
    index.onchange = () => this.choose(index.valueAsNumber in this.everyPoint ? index.valueAsNumber : this.chosen);
    byId("previous").onclick = () => this.choose(this.matching.findLast((point) => point < this.chosen) ?? this.chosen);
    byId("next").onclick = () => this.choose(this.matching.find((point) => point > this.chosen) ?? this.chosen);
    this.choose(this.everyPoint.length >> 1);
  }

  addSelectors() {
    byId("axes").hidden = labels.length < 3;
    return ["across", "up", "colour"].slice(0, Math.max(labels.length, 2)).map((id, place) => {
      const select = byId(id);
      select.append(...data.objectives.map((textContent) => element("option", { textContent })));
      select.selectedIndex = Math.min(place, labels.length - 1);
      select.onchange = () => {
        this.scatter.view = null;
        this.draw();
      };
      return select;
    });
  }

  addFilter(name, values) {
    const inputs = extent(values).map((end, side) => {
      const words = side ? "at most" : "at least";
      const input = element("input", { type: "number", step: "any", placeholder: shown(end, 5) });
      input.ariaLabel = `${name} ${words}`;
      input.oninput = () => this.filter();
      return [input, element("label", {}, `${words} `, input)];
    });
    byId("filters").append(element("span", { textContent: name }), ...inputs.map(([, label]) => label));
    return inputs.map(([input]) => input);
  }

  filter() {
    this.matching = this.bounds.reduce((points, inputs, objective) => {
      const values = this.front.points[objective], [low, high] = inputs.map((input) => input.valueAsNumber);
      // An empty box is NaN, which fails every comparison and so excludes nothing. Rounding excludes nothing either.
      const slack = 1e-12 * Math.max(...extent(values).map(Math.abs));
      return points.filter((point) => !(values[point] < low - slack || values[point] > high + slack));
    }, this.everyPoint);
    if (this.matching.length && !this.matching.includes(this.chosen)) this.choose(this.matching[0]);
    else this.draw();
  }

  choose(point) {
    const { points, errors } = this.front;
    this.chosen = byId("index").value = point;
    byId("chosen").textContent = `Point ${point}`;
    const error = (at) => (errors ? ` (standard error ${shown(errors[at][point], 2)})` : "");
    const worth = data.objectives.map((name, at) => `${name} ${shown(points[at][point])}${error(at)}`);
    byId("worth").textContent = `Expected return: ${worth.join(", ")}`;
    showPolicy(point);
    this.draw();
  }

  draw() {
    const objectives = this.selectors.map((select) => select.selectedIndex);
    const { drawn, inView } = this.scatter.draw(this.matching, this.chosen, objectives);
    const thinning = ` ${counted(drawn)} marks stand for ${counted(inView)} points; zoom in for each.`;
    const hint = "Click a point. Drag to zoom, and double-click to zoom out.";
    byId("drawn").textContent = drawn < inView ? hint + thinning : hint;
    this.listPoints();
  }

  listPoints() {
    const { matching, chosen } = this;
    const first = Math.max(0, Math.min(matching.indexOf(chosen) - LISTED_POINTS / 2, matching.length - LISTED_POINTS));
    const listed = matching.slice(first, first + LISTED_POINTS);
    const part = listed.length < matching.length ? ` The ${listed.length} around the chosen one are listed.` : "";
    const share = `${counted(matching.length)} of ${counted(this.everyPoint.length)}`;
    byId("matching").textContent = `${share} points match.${part}`;
    const cells = (point) => [point, ...this.front.points.map((values) => shown(values[point]))];
    const rows = fillTable("points", ["point", ...data.objectives], listed.map(cells));
    listed.forEach((point, at) => (rows[at].onclick = () => this.choose(point)));
    const row = rows[listed.indexOf(chosen)], box = byId("points").parentElement;
    if (!row) return;
    row.className = "chosen";
    const below = row.offsetTop - box.scrollTop;
    const isHidden = below < row.offsetHeight || below > box.clientHeight - row.offsetHeight;
    if (isHidden) box.scrollTop += below - box.clientHeight / 2;
  }
}

byId("headline").textContent = data.headline;
byId("notes").textContent = data.notes.join(" ");
byId("spec").hidden = !data.source;
byId("source").textContent = data.source;
byId("settings").textContent = data.settings && `With ${data.settings}`;
byId("histograms").append(...labels.map(() => element("div")));
if (data.front) new FrontView(data.front);
else if (data.details[0]) showPolicy(0);
document.body.dataset.ready = "true";
