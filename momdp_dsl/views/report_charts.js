// The report's charts. They use Plotly's SVG traces, which need no WebGL, and so draw only what the eye can tell apart.

const BLUE = "#0072b2", ORANGE = "#d55e00", GREY = "#858585";
const MOST_MARKS = 1200, FINEST_GRID = 512, BINS = 30;

const shown = (value, digits = 7) => String(Number(value.toPrecision(digits)));
// Plotly reads its labels as a subset of HTML.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function axis(title, more = {}) {
  return { title: { text: literal(title), standoff: 8 }, gridcolor: "#eee", zeroline: false, automargin: true, ...more };
}

// Of the points within the view, one for each cell of the finest grid that leaves few enough.
function distinguishable(points, xs, ys, view) {
  const [[left, right], [bottom, top]] = view ?? [xs, ys].map((values) => extent(points.map((at) => values[at])));
  const inView = points.filter((at) => xs[at] >= left && xs[at] <= right && ys[at] >= bottom && ys[at] <= top);
  let drawn = inView;
  for (let grid = FINEST_GRID; drawn.length > MOST_MARKS; grid = Math.floor(grid / 1.5)) {
    const cell = (value, low, high) => Math.floor(((value - low) / (high - low || 1)) * grid);
    const key = (at) => cell(xs[at], left, right) * (grid + 1) + cell(ys[at], bottom, top);
    drawn = [...new Map(drawn.map((at) => [key(at), at])).values()];
  }
  return { drawn, inView: inView.length };
}

class Scatter {
  // `onPick` gets the number of a clicked point, and `onZoom` is called when the view has changed.
  constructor(element, front, labels, onPick, onZoom) {
    Object.assign(this, { element, front, labels, onPick, onZoom, view: null, listening: false });
  }

  // Returns how many points are in view, and how many of them are drawn.
  draw(points, chosen, [across, up, colour]) {
    const { front, labels } = this;
    const place = (set, rows) => ({ x: rows.map((at) => set[across][at]), y: rows.map((at) => set[up][at]) });
    const all = (set) => [...set[0].keys()];
    const thinned = (set, rows) => distinguishable(rows, set[across], set[up], this.view);
    const { drawn, inView } = thinned(front.points, points);
    const backdrop = (name, marks, style) => ({ name, ...marks, mode: "markers", hoverinfo: "skip", ...style });
    const ring = (color, size) => ({ marker: { symbol: "circle-open", color, size, line: { width: 2 } } });

    const marker = { color: BLUE, size: drawn.length > 150 ? 5 : 9 };
    if (colour !== undefined) {
      const colorbar = { title: { text: literal(labels[colour]), side: "right" }, thickness: 10, outlinewidth: 0 };
      Object.assign(marker, { color: drawn.map((at) => front.points[colour][at]), colorscale: "Viridis", colorbar });
    }
    const text = drawn.map((at) => `point ${at}: (${front.points.map((values) => shown(values[at], 5)).join(", ")})`);
    const traces = [
      { name: front.name, ...place(front.points, drawn), mode: "markers", marker, text, hoverinfo: "text", customdata: drawn },
      backdrop("chosen", place(front.points, [chosen]), ring(ORANGE, 17)),
    ];
    if (front.hull?.[0].length > 1) {
      const line = { color: "#444", width: 1, dash: "dash" };
      traces.unshift(backdrop("convex hull", place(front.hull, all(front.hull)), { mode: "lines", line }));
    }
    if (front.truth) {
      const { name, points: truth } = front.truth;
      traces.unshift(backdrop(name, place(truth, thinned(truth, all(truth)).drawn), ring(GREY, 13)));
    }
    const range = (side) => (this.view ? { range: [...this.view[side]] } : {});
    const layout = {
      xaxis: axis(labels[across], range(0)),
      yaxis: axis(labels[up], range(1)),
      margin: { l: 50, r: 10, t: 30, b: 40 },
      hovermode: "closest",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    };
    Plotly.react(this.element, traces, layout, { displayModeBar: false, responsive: true, doubleClick: "autosize" });
    if (!this.listening) this.listen();
    return { drawn: drawn.length, inView };
  }

  listen() {
    this.listening = true;
    this.element.on("plotly_click", (event) => this.onPick(event.points[0].customdata));
    this.element.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.includes("range"))) return;
      const { xaxis, yaxis } = this.element.layout;
      this.view = xaxis.autorange && yaxis.autorange ? null : [xaxis, yaxis].map(({ range }) => extent(range));
      this.onZoom();
    });
  }
}

function drawHistogram(element, label, marginal) {
  const [low, high] = [quantile(marginal, 1e-4), quantile(marginal, 1 - 1e-4)];
  const values = marginal.values.filter((value) => value >= low && value <= high), span = high - low;
  const gap = values.slice(1).reduce((least, value, at) => Math.min(least, value - values[at]), span || 1);
  const isBinned = gap < span / (2 * BINS);
  // A whole number of gaps to a bin, or returns on a lattice would fill some bins twice as often as others.
  const width = isBinned ? gap * Math.ceil(span / BINS / gap) : Math.min(gap, span / 8 || 1);
  const bars = new Map();
  marginal.values.forEach((value, at) => {
    const inside = Math.min(Math.max(value, low), high);
    const centre = isBinned ? low + (width - gap) / 2 + width * Math.floor((inside - low + gap / 2) / width) : inside;
    addMass(bars, centre, marginal.masses[at]);
  });
  const trace = { type: "bar", x: [...bars.keys()], y: [...bars.values()], width: 0.85 * width, marker: { color: BLUE } };
  const layout = {
    xaxis: axis(label, span ? {} : { range: [low - 5, low + 5], tickvals: [low] }),
    yaxis: axis("probability"),
    margin: { l: 45, r: 10, t: 8, b: 40 },
    font: { size: 11 },
    dragmode: false,
  };
  Plotly.react(element, [trace], layout, { displayModeBar: false, responsive: true });
}

function quantile({ values, masses }, level) {
  let below = 0;
  return values.find((_, at) => (below += masses[at]) >= level - 1e-12) ?? values.at(-1);
}

function meanAndDeviation({ values, masses }) {
  const expected = (term) => values.reduce((sum, value, at) => sum + masses[at] * term(value), 0);
  const mean = expected((value) => value);
  return [mean, values.length > 1 ? Math.sqrt(expected((value) => (value - mean) ** 2)) : 0];
}
