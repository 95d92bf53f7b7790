// Draws each .chart from the Plotly figure in the JSON script inside it, in the page's colours.

const dark = matchMedia("(prefers-color-scheme: dark)");

function draw(chart) {
  const styles = getComputedStyle(document.body);
  const colour = (name) => styles.getPropertyValue(`--${name}`).trim();
  const { data, layout } = JSON.parse((chart.figure ??= chart.querySelector("script").textContent));
  for (const trace of data) trace.line.color = trace.marker.color = colour(`c${trace.meta.colour}`);
  const axis = { fixedrange: true, zeroline: false, automargin: true, gridcolor: colour("line") };
  layout.template = {
    layout: {
      margin: { l: 8, r: 14, t: 14, b: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font: { family: styles.fontFamily, size: 11, color: colour("muted") },
      showlegend: false,
      hovermode: "closest",
      hoverdistance: 40,
      hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("edge"), font: { color: colour("ink") }, align: "left" },
      xaxis: { ...axis, showgrid: false, tickangle: 0, hoverformat: "%b %-d, %H:%M" },
      yaxis: axis,
      shapedefaults: { line: { color: colour("muted"), width: 1, dash: "dot" } },
      annotationdefaults: { font: { size: 10 } },
    },
  };
  const firstTime = !chart.on;
  Plotly.react(chart, data, layout, { displayModeBar: false, showSendToCloud: false, responsive: true });
  if (!firstTime) return;
  chart.on("plotly_click", ({ points: [point] }) => {
    const address = new URL(point.data.meta.samples, location);
    address.searchParams.set("from", layout.meta.edges[point.pointIndex]);
    address.searchParams.set("to", layout.meta.edges[point.pointIndex + 1]);
    location.assign(address);
  });
}

const drawAll = () => document.querySelectorAll(".chart").forEach(draw);
drawAll();
dark.addEventListener("change", drawAll);
document.addEventListener("htmx:afterSwap", drawAll);
document.addEventListener("htmx:beforeCleanupElement", ({ target }) => target.matches?.(".chart") && Plotly.purge(target));
