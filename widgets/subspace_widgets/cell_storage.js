// The front end of CellStorage (cell_storage.py).

function initialize({ model }) {
  recoverFromSlowStart({ model });

  function writeMetadata() {
    const cells = model.widget_manager?.context?.model?.cells ?? [];
    const cell = [...cells].find(({ id }) => id === model.get("cell_id"));
    if (!cell || !model.get("content_json")) return;
    const [metadataKey, entryKey] = [model.get("metadata_key"), model.get("entry_key")];
    const entries = cell.getMetadata(metadataKey) ?? {};
    cell.setMetadata(metadataKey, { ...entries, [entryKey]: JSON.parse(model.get("content_json")) });
  }

  model.on("change:content_json", writeMetadata);
  writeMetadata();
  model.send({ action: "connected" });
}

export default { initialize, render() {} };
