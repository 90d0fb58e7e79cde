// The front end of _PageSetup (components.py). It marks this kernel's panels when the kernel is gone.

const STOPPED_STATUSES = ["restarting", "autorestarting", "dead"];
const NOTICE = "The kernel has stopped, so these controls do nothing. Run the cell again to go on.";

function initialize({ model }) {
  recoverFromSlowStart({ model });
  const kernelClass = model.get("kernel_class");
  // Closing a notebook disposes its connection too. When it is opened again, the kernel may still be running.
  document.getElementById(kernelClass)?.remove();

  // A style rule also reaches the cells that the notebook has not rendered yet.
  function showNotice() {
    if (document.getElementById(kernelClass)) return;
    const outermost = `.${kernelClass}:not(.${kernelClass} *)`;
    const textContent = `
      ${outermost}::before { content: "${NOTICE}" !important; background: #e0560b30; font: inherit; padding: 8px 12px; }
      .${kernelClass} .jupyter-widgets-disconnected::before { display: none; }
      ${outermost} > * { opacity: 0.45; pointer-events: none; }`;
    document.head.append(Object.assign(document.createElement("style"), { id: kernelClass, textContent }));
  }

  const kernel = model.widget_manager?.kernel;
  kernel?.statusChanged.connect((_, status) => STOPPED_STATUSES.includes(status) && showNotice());
  kernel?.disposed.connect(showNotice);
}

export default { initialize };
