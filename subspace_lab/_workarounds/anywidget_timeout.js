// See anywidget_timeout.py.

function recoverFromSlowStart({ model }) {
  const widgetModel = model.set({}); // `model` is a proxy, and `set` returns the object behind it
  const unknownMessage = { content: { data: { method: "subspace-lab-probe" } } };
  widgetModel._handle_comm_msg?.(unknownMessage).catch(() => {
    const basePrototype = Object.getPrototypeOf(Object.getPrototypeOf(widgetModel));
    widgetModel.comm?.on_msg(basePrototype._handle_comm_msg.bind(widgetModel));
    widgetModel.comm?.send({ method: "request_state" }, {});
  });
}
