// The heading, the figures and, for `identify`, the libraries of each file.

const describeFile = (file) => `${file.path} (${file.cpu})`;

function showFigures(figures) {
  const shown = (value) => (typeof value === "number" ? numberFormat.format(value) : value);
  const tile = ([label, value]) => element("div", "", element("dt", "", label), element("dd", "", shown(value)));
  byId("figures").replaceChildren(...figures.map(tile));
}

function matchFigures(rows) {
  const named = rows.filter((row) => row.group);
  const bytes = (some) => sum(some, (row) => row.own.size);
  const libraries = new Set(named.map((row) => row.group)).size;
  return [
    [rows.length === 1 ? "function" : "functions", rows.length],
    ["named", named.length],
    ["of their bytes named", percentage(bytes(named) / (bytes(rows) || 1))],
    [libraries === 1 ? "library" : "libraries", libraries],
  ];
}

function diffFigures(rows) {
  const groups = rows.some((row) => row.group === FOLDED) ? [1, 2, 3, FOLDED, 0] : [1, 2, 3, 0];
  return groups.map((group) => [report.groups[group], sum(rows, (row) => row.group === group)]);
}

function identifyFigures() {
  const components = report.views.flatMap((view) => view.components);
  const libraries = new Set(components.map((component) => component.group)).size;
  return [
    [report.fileCount === 1 ? "file read" : "files read", report.fileCount],
    ["with a known library", sum(report.views, (view) => view.components.length > 0)],
    [libraries === 1 ? "library" : "libraries", libraries],
    ["functions matched", sum(components, (component) => component.functions)],
    ...(report.unread.length ? [["not read", report.unread.length]] : []),
  ];
}

function componentNote({ version, fit, bestVersions, after, before, versionString, within, lookalikes }) {
  const versions = bestVersions.map((each) => each ?? "-").join(" or ");
  const notes = [
    fit === "ambiguous" && `could be ${versions}`,
    fit !== "ambiguous" && !version && bestVersions[0] && `closest to ${versions}`,
    after && `after ${after}`,
    before && `before ${before}`,
    versionString && `says "${versionString.slice(0, 60)}"`,
    within && `within ${within}`,
    lookalikes.length && `also in ${lookalikes.join(", ")}`,
  ];
  return notes.filter(Boolean).join("; ");
}

const withSlice = (path, slice) => (slice ? `${path} (${slice})` : path);

function unreadRow({ path, slice, reason }) {
  const cell = (text, attributes) => withAttributes(element("td", "cell", text), { title: text, ...attributes });
  return element("tr", "unread", cell(withSlice(path, slice)), cell(`not read: ${reason}`, { colspan: 8 }));
}

function componentRow(view, component, isFirst) {
  const path = withSlice(report.files[view.right].path, view.slice);
  const link = withAttributes(element("a", "", path), { href: linkTo(view), title: path });
  const meter = element("span", "meter", swatch(component.group));
  meter.firstChild.style.width = percentage(component.coverage);
  const made = element("tr", "",
    element("td", "cell", isFirst ? link : ""),
    element("td", "cell", swatch(component.group), report.groups[component.group]),
    element("td", "cell", component.version ?? "-"),
    element("td", "", component.fit),
    element("td", "number", component.confidence.toFixed(2)),
    element("td", "", meter, percentage(component.coverage)),
    element("td", "number", numberFormat.format(component.functions)),
    element("td", "number", numberFormat.format(component.strings)),
    withAttributes(element("td", "cell faint", componentNote(component)), { title: componentNote(component) }));
  made.view = view;
  return made;
}

function showComponents(current) {
  const body = byId("components").querySelector("tbody");
  if (!body.firstChild) {
    for (const view of report.views)
      view.components.forEach((component, i) => body.append(componentRow(view, component, i === 0)));
    for (const unread of report.unread) body.append(unreadRow(unread));
  }
  byId("components").hidden = !body.firstChild;
  for (const row of body.children) row.classList.toggle("current", row.view === current && report.views.length > 1);
}

function showSummary(view) {
  const file = report.files[view.right];
  const subject = file ? baseName(file.path) : "";
  document.title = `ebm ${report.command} ${subject}`;
  byId("command").textContent = `ebm ${report.command}`;
  byId("subject").textContent = subject;
  byId("version").textContent = `ebm ${report.version}`;
  byId("inputs").textContent = byId("inputs").title =
    isDiff ? `from ${describeFile(report.files[view.left])} to ${describeFile(file)}`
    : file ? `${describeFile(file)}, against ${view.reference}`
    : `No file ${report.unread.length ? "that was read " : ""}holds a known library.`;
  if (report.command === "identify") {
    showFigures(identifyFigures());
    showComponents(view);
  } else {
    showFigures((isDiff ? diffFigures : matchFigures)(rowsOf(view)));
  }
}
