// The front end of LivePlot (live.py).

const DEBOUNCE_MILLISECONDS = 20;
const VIEWPORT_DEBOUNCE_MILLISECONDS = 0; // it only merges the changes of the two ranges

// Evaluate BokehJS once for each page and version.
function loadBokeh(libraryModel) {
  const version = libraryModel.get("version");
  window.subspaceLabBokeh ??= {};
  window.subspaceLabBokeh[version] ??= evaluateBokeh(version, libraryModel.get("compressed_script"));
  return window.subspaceLabBokeh[version];
}

async function evaluateBokeh(version, compressedScript) {
  if (!window.Bokeh?.[version]) {
    const scriptStream = new Blob([compressedScript]).stream().pipeThrough(new DecompressionStream("gzip"));
    const scriptElement = document.createElement("script");
    scriptElement.textContent = await new Response(scriptStream).text();
    document.head.append(scriptElement);
    window.Bokeh[version].set_log_level("warn");
  }
  return window.Bokeh[version];
}

function getClickedPosition({ data, inspected }) {
  const [pixel] = inspected.image_indices;
  if (pixel) return data.position[pixel.index][pixel.flat_index];
  // Of overlapping points, a click means the one with the highest score, or else the one on top.
  const hitIndices = [...inspected.indices].sort((a, b) => (data.score ? data.score[a] - data.score[b] : a - b));
  return data.position[hitIndices.at(-1)];
}

function getSelectionMode({ shiftKey, ctrlKey }) {
  if (shiftKey) return ctrlKey ? "subtract" : "append";
  return ctrlKey ? "intersect" : "replace";
}

// One Bokeh document, connected to the widget's model.
class EmbeddedFigure {
  constructor(bokeh, model, figureJson) {
    this.bokeh = bokeh;
    this.model = model;
    this.appliedProperties = {};
    this.isSyncingSelection = false;
    this.document = bokeh.require("document").Document.from_json(JSON.parse(figureJson).doc);
    const lassoRenderers = this.findModels("LassoSelectTool").flatMap((tool) => tool.renderers);
    this.selectableSources = [...new Set(lassoRenderers.map((renderer) => renderer.data_source))];
    for (const source of this.selectableSources) {
      source.selected.properties.indices.change.connect(() => {
        if (!this.isSyncingSelection) this.sendSelection();
      });
    }
    for (const tapTool of this.findModels("TapTool")) {
      tapTool.callback = (_, { source }) => this.sendClick(getClickedPosition(source));
    }
    for (const plot of this.findModels("Figure")) {
      plot.js_event_callbacks = { selectiongeometry: [({ geometry }) => this.onSelectionGeometry(geometry)] };
    }
    this.viewportRanges = ["x_viewport", "y_viewport"].map((name) => this.document.get_model_by_name(name));
    for (const range of this.viewportRanges) {
      // Reset must show the whole figure, also if this one is created while zoomed.
      range?.setv({ reset_start: range.start, reset_end: range.end });
      range?.change.connect(() => this.isSyncingViewport || this.sendViewport());
    }
    this.applyProperties();
    this.applySelection();
    this.applyViewport();
  }

  onSelectionGeometry({ type, x, y }) {
    if (type !== "poly") return;
    this.polygon = Array.from(x, (xValue, index) => [xValue, y[index]]);
    this.sendSelection();
  }

  sendViewport() {
    clearTimeout(this.viewportTimer);
    this.viewportTimer = setTimeout(() => {
      this.viewportTimer = undefined;
      const bounds = this.viewportRanges.flatMap((range) => [range?.start ?? null, range?.end ?? null]);
      this.model.set("viewport", bounds);
      this.model.save_changes();
    }, VIEWPORT_DEBOUNCE_MILLISECONDS);
  }

  applyViewport() {
    if (this.viewportTimer) return; // the user has zoomed further
    const bounds = this.model.get("viewport");
    this.isSyncingViewport = true;
    this.viewportRanges.forEach((range, index) =>
      range?.setv({ start: bounds[2 * index] ?? range.reset_start, end: bounds[2 * index + 1] ?? range.reset_end }),
    );
    this.isSyncingViewport = false;
  }

  findModels(type) {
    return [...this.document.all_models].filter((bokehModel) => bokehModel.type === type);
  }

  async embed(container) {
    this.element = container.appendChild(document.createElement("div"));
    this.element.addEventListener("pointerup", (event) => (this.selectionMode = getSelectionMode(event)), true);
    this.views = await this.bokeh.embed.add_document_standalone(this.document, this.element);
  }

  // A click can hit several layers, and a lasso changes several sources, so only the last event is sent.
  debounce(callback) {
    clearTimeout(this.debounceTimer);
    this.debounceTimer = setTimeout(callback, DEBOUNCE_MILLISECONDS);
  }

  sendClick(position) {
    if (position >= 0) this.debounce(() => this.model.send({ clicked: position }));
  }

  sendSelection() {
    this.debounce(() => {
      const positions = this.selectableSources.flatMap(({ data, selected }) =>
        Array.from(selected.indices, (index) => data.position[index]),
      );
      const { polygon = null, selectionMode: mode = "replace" } = this;
      this.model.send({ drawn_positions: [...new Set(positions)], polygon, mode });
      this.polygon = undefined;
    });
  }

  applySelection() {
    const selectedPositions = new Set(this.model.get("selected"));
    this.isSyncingSelection = true;
    for (const { data, selected } of this.selectableSources) {
      selected.indices = [...data.position.keys()].filter((index) => selectedPositions.has(data.position[index]));
    }
    this.isSyncingSelection = false;
  }

  // Apply the changed properties as a document patch, so that Bokeh decodes their values.
  applyProperties() {
    const properties = { ...this.model.get("base_properties"), ...this.model.get("override_properties") };
    const events = [];
    for (const [modelName, valuesJson] of Object.entries(properties)) {
      if (this.appliedProperties[modelName] === valuesJson) continue;
      this.appliedProperties[modelName] = valuesJson;
      const { id } = this.document.get_model_by_name(modelName);
      for (const [attr, value] of Object.entries(JSON.parse(valuesJson))) {
        events.push({ kind: "ModelChanged", model: { id }, attr, new: value });
      }
    }
    if (!events.length) return;
    this.isSyncingSelection = true;
    for (const source of this.selectableSources) source.selected.indices = [];
    // The kernel sends what a viewport shows, so any other axis follows the new data, also after a zoom.
    if (this.viewportRanges.some(Boolean)) this.resetZoom();
    this.document.apply_json_patch({ events });
    this.applySelection();
  }

  resetZoom() {
    for (const range of this.findModels("DataRange1d")) range.have_updated_interactively = false;
  }

  remove() {
    clearTimeout(this.debounceTimer);
    clearTimeout(this.viewportTimer);
    this.views.clear();
    this.document.clear();
    const { documents } = this.bokeh;
    documents.splice(documents.indexOf(this.document), 1);
    this.element.remove();
  }
}

async function render({ model, el, host }) {
  const bokeh = await loadBokeh(await host.getModel(model.get("library")));
  const container = el.appendChild(document.createElement("div"));
  container.className = "sl-plot";
  let figure;
  let renderedJson;
  let renderedColour;
  let isClosed = false;
  let lastUpdate = Promise.resolve(); // updates are chained, so that they run one at a time

  async function updateFigure() {
    const figureJson = isClosed ? "" : model.get("figure_json");
    // Bokeh cannot lay out a hidden element. The resize observer schedules another update when it becomes visible.
    if (figureJson && !container.offsetWidth) return;
    const { color: textColour } = getComputedStyle(container);
    if (figureJson === renderedJson && textColour === renderedColour) {
      figure?.applyProperties();
      return;
    }
    renderedJson = figureJson;
    renderedColour = textColour;
    const previousFigure = figure;
    figure = figureJson ? new EmbeddedFigure(bokeh, model, figureJson) : undefined;
    // The previous figure is removed last, to avoid a layout shift.
    await figure?.embed(container);
    previousFigure?.remove();
  }

  function scheduleUpdate() {
    container.ariaBusy = true;
    const update = lastUpdate.then(updateFigure).catch(console.error);
    lastUpdate = update;
    update.then(async () => {
      await new Promise(requestAnimationFrame);
      if (update === lastUpdate) container.ariaBusy = renderedJson !== model.get("figure_json");
    });
  }

  const listeners = {
    "change:figure_json": scheduleUpdate,
    "change:base_properties": () => {
      figure?.resetZoom();
      scheduleUpdate();
    },
    "change:override_properties": scheduleUpdate,
    "change:selected": () => lastUpdate.then(() => figure?.applySelection()),
    "change:viewport": () => lastUpdate.then(() => figure?.applyViewport()),
  };
  for (const [eventName, listener] of Object.entries(listeners)) model.on(eventName, listener);

  const resizeObserver = new ResizeObserver(scheduleUpdate);
  resizeObserver.observe(container);
  // The text colour changes when a new theme's CSS applies, which can be later than JupyterLab announces the theme.
  container.addEventListener("transitionend", ({ target }) => target === container && scheduleUpdate());

  return () => {
    for (const [eventName, listener] of Object.entries(listeners)) model.off(eventName, listener);
    resizeObserver.disconnect();
    isClosed = true;
    scheduleUpdate();
  };
}

export default { initialize: recoverFromSlowStart, render };
