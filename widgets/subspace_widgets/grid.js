// The front end of Grid (grid.py). All text is set through textContent, so that it is never parsed as HTML.

const KEY_BINDINGS = {
  ArrowUp: ["move_row", -1],
  ArrowDown: ["move_row", 1],
  PageUp: ["move_page", -1],
  PageDown: ["move_page", 1],
};

function appendElement(parent, tagName, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tagName), properties));
}

function appendCell(tableRow, { kind, cells, bar_fractions: barFractions, subtitles }, rowIndex) {
  const cell = appendElement(tableRow, "td", { className: `sl-${kind}-cell` });
  if (kind === "check") {
    appendElement(cell, "input", { type: "checkbox", className: "sl-check", checked: cells[rowIndex] });
    return;
  }
  appendElement(cell, "div", { textContent: cells[rowIndex], title: cells[rowIndex] });
  if (subtitles) appendElement(cell, "small", { textContent: subtitles[rowIndex], title: subtitles[rowIndex] });
  if (barFractions) cell.style.setProperty("--bar-width", `${100 * barFractions[rowIndex]}%`);
}

function formatRange(start, end, rowCount) {
  const [first, last, total] = [start + 1, end, rowCount].map((number) => number.toLocaleString("en"));
  return rowCount ? `${first}–${last} of ${total}` : "none";
}

// A click activates an inactive notebook, which later focuses the whole cell. Keys would then act on the notebook.
function keepFocusAfterClick(root) {
  let isLastInputClick = false;
  root.addEventListener("pointerdown", () => (isLastInputClick = true));
  root.addEventListener("keydown", () => (isLastInputClick = false), true);
  root.addEventListener("focusout", ({ target, relatedTarget }) => {
    if (isLastInputClick && root.matches(":hover") && relatedTarget?.contains(root)) {
      queueMicrotask(() => target.focus({ preventScroll: true }));
    }
  });
}

function render({ model, el }) {
  const sendAction = (action, value) => model.send({ action, value });
  const root = appendElement(el, "div", { className: "sl-grid" });
  root.dataset.lmSuppressShortcuts = "true"; // the arrow keys would otherwise move between notebook cells
  keepFocusAfterClick(root);
  const toolbar = appendElement(root, "div", { className: "sl-grid-bar" });
  const placeholder = model.get("placeholder");
  const searchInput = appendElement(toolbar, "input", {
    type: "search",
    placeholder,
    ariaLabel: placeholder,
    value: model.get("query"),
  });
  const rangeLabel = appendElement(toolbar, "span");
  const previousButton = appendElement(toolbar, "button", { textContent: "‹", title: "Previous page" });
  const nextButton = appendElement(toolbar, "button", { textContent: "›", title: "Next page" });
  const tableContainer = appendElement(root, "div", { className: "sl-grid-frame", tabIndex: 0 });
  const table = appendElement(tableContainer, "table");

  previousButton.onclick = () => sendAction("move_page", -1);
  nextButton.onclick = () => sendAction("move_page", 1);
  searchInput.oninput = () => {
    model.set("query", searchInput.value);
    model.save_changes();
  };
  tableContainer.onkeydown = (event) => {
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    const isShortcut = model.get("shortcut_keys").includes(event.key) && !hasModifier && !event.repeat;
    const [action, value] = isShortcut ? ["key", event.key] : (KEY_BINDINGS[event.key] ?? []);
    // Moving to a row clicks it, which would toggle its checkbox.
    if (!action || (action === "move_row" && table.querySelector(".sl-check"))) return;
    event.preventDefault();
    event.stopPropagation();
    sendAction(action, value);
  };

  function renderPage() {
    const page = model.get("page");
    if (!page.keys) return; // the first page follows the widget's creation
    const pageEnd = page.start + page.keys.length;
    rangeLabel.textContent = formatRange(page.start, pageEnd, page.row_count);
    previousButton.disabled = page.start === 0;
    nextButton.disabled = pageEnd >= page.row_count;
    table.replaceChildren();
    const headerRow = table.createTHead().insertRow();
    const [sortColumnIndex, isAscending] = page.sort_order ?? [];
    page.columns.forEach(({ title, kind, width }, columnIndex) => {
      const headerCell = appendElement(headerRow, "th", { textContent: title, title, className: `sl-${kind}-cell` });
      if (width) headerCell.style.width = typeof width === "string" ? width : `${100 * width}%`;
      headerCell.onclick = () => sendAction("sort", columnIndex);
      if (columnIndex === sortColumnIndex) headerCell.ariaSort = isAscending ? "ascending" : "descending";
    });
    const tableBody = table.createTBody();
    page.keys.forEach((key, rowIndex) => {
      const tableRow = tableBody.insertRow();
      tableRow.ariaSelected = key === page.current_key;
      tableRow.classList.toggle("sl-marked", page.marked[rowIndex]);
      tableRow.onclick = () => sendAction("click_row", key);
      for (const column of page.columns) appendCell(tableRow, column, rowIndex);
    });
  }

  function renderQuery() {
    // While the user types, the model lags behind the input.
    if (!searchInput.matches(":focus")) searchInput.value = model.get("query");
  }

  model.on("change:page", renderPage);
  model.on("change:query", renderQuery);
  renderPage();
  return () => {
    model.off("change:page", renderPage);
    model.off("change:query", renderQuery);
  };
}

export default { initialize: recoverFromSlowStart, render };
