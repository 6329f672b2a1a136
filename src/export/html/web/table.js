// The table of functions. Only the rows in sight are in the document, so its length costs little.

const ROW_HEIGHT = 24;
// Browsers limit an element's height. Past this one, the rows move faster than the scroll bar.
const TALLEST = 8e6;

const addressColumn = (title, side) => ({
  title, className: "mono", key: (row) => row[side]?.number, cell: (row) => [row[side]?.address ?? ""],
  width: (rows) => `${rows.reduce((most, row) => Math.max(most, row[side]?.address.length ?? 0), 8) * 7.3 + 14}px`,
});
const groupColumn = (title, width) => ({
  title, width: () => width, key: (row) => (row.group ? report.groups[row.group].toLowerCase() : null),
  cell: (row) => [swatch(row.group), element("span", row.group ? "" : "faint", report.groups[row.group])],
});
const numberColumn = (title, width, key, format) => ({
  title, width: () => width, className: "number", key, startsDescending: true,
  cell: (row) => [key(row) == null ? "" : format(key(row))],
});
const nameColumn = {
  title: "Name", width: () => "minmax(0, 5fr)", className: "mono", key: (row) => row.name?.toLowerCase(),
  cell: (row) => [element("span", row.name === null ? "faint" : "", nameOf(row))],
};
const sizeColumn = numberColumn("Bytes", "62px", (row) => row.own.size, numberFormat.format);
const growthColumn = numberColumn("Growth", "72px", (row) => (row.right?.size ?? 0) - (row.left?.size ?? 0) || null,
                                  (bytes) => (bytes > 0 ? "+" : "\u2212") + numberFormat.format(Math.abs(bytes)));

const rankColumn = {
  ...numberColumn("Rank", "58px", (row) => (row.group && row.group !== FOLDED ? row.index + 1 : null), String),
  startsDescending: false,
};

const COLUMNS = isDiff
  ? [rankColumn, groupColumn("Status", "88px"), addressColumn("Old", "left"), addressColumn("New", "right"),
     nameColumn, sizeColumn, growthColumn]
  : [addressColumn("Address", "right"), nameColumn, groupColumn("Library", "minmax(0, 3fr)"), sizeColumn,
     numberColumn("Confidence", "94px", (row) => row.confidence, (share) => share.toFixed(3))];

class FunctionTable {
  constructor(choose) {
    Object.assign(this, { choose, node: byId("table"), sorted: [], shown: [] });
    this.node.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    byId("titles").append(...COLUMNS.map((column) => this.makeTitle(column)));
    this.node.onscroll = () => this.draw();
    this.node.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  makeTitle(column) {
    const button = element("button", "", column.title);
    button.onclick = () => this.sort(column, column === this.column ? !this.isDescending : column.startsDescending);
    column.header = element("div", column.className === "number" ? "number" : "", button);
    return withAttributes(column.header, { role: "columnheader" });
  }

  load(rows) {
    this.rows = rows;
    this.chosen = null;
    this.node.style.setProperty("--columns", COLUMNS.map((column) => column.width(rows)).join(" "));
    this.sort(COLUMNS[0], false);
  }

  // Rows without a value go last either way, and ties keep the report's order.
  sort(column, isDescending) {
    this.column?.header.removeAttribute("aria-sort");
    column.header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    Object.assign(this, { column, isDescending });
    const keys = this.rows.map(column.key), sign = isDescending ? -1 : 1;
    const compare = (a, b) => (keys[a.index] < keys[b.index] ? -sign : keys[a.index] > keys[b.index] ? sign : 0);
    const hasKey = (row) => keys[row.index] != null;
    this.sorted = this.rows.filter(hasKey).sort(compare).concat(this.rows.filter((row) => !hasKey(row)));
    this.refilter();
  }

  // Call this when a row's `isShown` has changed.
  refilter() {
    this.shown = this.sorted.filter((row) => row.isShown);
    this.node.setAttribute("aria-rowcount", this.shown.length + 1);
    byId("extent").style.height = `${Math.min(this.shown.length * ROW_HEIGHT, TALLEST)}px`;
    this.node.scrollTop = 0;
    this.draw();
  }

  get room() {
    return this.node.clientHeight - byId("titles").offsetHeight;
  }

  // Pixels of rows for each pixel of scrolling.
  get speed() {
    const height = this.shown.length * ROW_HEIGHT;
    return height > TALLEST ? (height - this.room) / (TALLEST - this.room) : 1;
  }

  makeRow(row, position) {
    const cell = (column) => {
      const made = element("div", `cell ${column.className ?? ""}`, ...column.cell(row));
      return withAttributes(made, { role: "gridcell", title: made.textContent });
    };
    const made = element("div", "", ...COLUMNS.map(cell));
    made.onclick = () => this.choose(row);
    return withAttributes(made, {
      role: "row", id: `row-${row.index}`, "aria-rowindex": position + 2, "aria-selected": row === this.chosen,
    });
  }

  draw() {
    const spare = 8, top = this.node.scrollTop * this.speed;
    const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - spare);
    const inSight = this.shown.slice(first, first + Math.ceil(this.room / ROW_HEIGHT) + 2 * spare);
    byId("rows").style.top = `${this.node.scrollTop - top + first * ROW_HEIGHT}px`;
    byId("rows").replaceChildren(...inSight.map((row, i) => this.makeRow(row, first + i)));
    if (inSight.includes(this.chosen)) this.node.setAttribute("aria-activedescendant", `row-${this.chosen.index}`);
    else this.node.removeAttribute("aria-activedescendant");
  }

  // A row that is far out of sight comes to the middle.
  reveal(row) {
    this.chosen = row;
    const { room, speed } = this, y = this.shown.indexOf(row) * ROW_HEIGHT, top = this.node.scrollTop * speed;
    const nearest = Math.max(Math.min(top, y), y + ROW_HEIGHT - room);
    if (y >= 0) this.node.scrollTop = (Math.abs(nearest - top) > room ? y - room / 2 : nearest) / speed;
    this.draw();
  }

  press(event) {
    const page = Math.max(Math.floor(this.room / ROW_HEIGHT) - 1, 1);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const step = steps[event.key];
    if (event.key === "Enter" && event.target === this.node) byId("code").focus();
    if (!step || !this.shown.length || event.altKey) return;
    event.preventDefault();
    this.choose(this.shown[Math.max(0, Math.min(this.shown.indexOf(this.chosen) + step, this.shown.length - 1))]);
  }
}
