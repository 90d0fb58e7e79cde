import { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { LabIcon } from '@jupyterlab/ui-components';

import { isAbsolutePath, isDataFile } from './files';
import { openWorkbench } from './notebook';

const NEW_COMMAND = 'subspace-lab:new';
const OPEN_COMMAND = 'subspace-lab:open';
/** `subspace-lab lab FILE` starts JupyterLab at `/lab?subspace-lab=FILE`. */
const QUERY_PARAMETER = 'subspace-lab';

const icon = new LabIcon({
  name: 'subspace-lab:icon',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
    <path d="M2.5 2v19.5H22" fill="none" stroke="#888" stroke-width="1.4"/>
    <g fill="#3d9bd5"><circle cx="7" cy="17.5" r="1.7"/><circle cx="11" cy="15.5" r="1.7"/>
    <circle cx="13.5" cy="11.5" r="1.7"/><circle cx="17.5" cy="10" r="1.7"/><circle cx="20" cy="5.5" r="1.7"/></g>
    <circle cx="8" cy="6.5" r="2.4" fill="#d55e00"/></svg>`
});

/** Return the path in the URL's query, and remove it so that a reload does not open a second notebook. */
function popRequestedPath(): string | null {
  const pageUrl = new URL(window.location.href);
  const filePath = pageUrl.searchParams.get(QUERY_PARAMETER);
  if (filePath !== null) {
    pageUrl.searchParams.delete(QUERY_PARAMETER);
    window.history.replaceState(window.history.state, '', pageUrl);
  }
  return filePath;
}

function activate(
  app: JupyterFrontEnd,
  browserFactory: IFileBrowserFactory,
  launcher: ILauncher | null,
  palette: ICommandPalette | null
): void {
  const getSelectedDataPaths = (): string[] =>
    Array.from(browserFactory.tracker.currentWidget?.selectedItems() ?? [], item => item.path).filter(isDataFile);
  const openFile = (filePath: string) =>
    openWorkbench(app, isAbsolutePath(filePath) ? '' : PathExt.dirname(filePath), filePath);

  app.commands.addCommand(NEW_COMMAND, {
    label: args => (args.isPalette ? 'New Subspace Lab Workbench' : 'Subspace Lab'),
    caption: 'Find the odd rows of a data file, and the columns that make them odd',
    icon: args => (args.isPalette ? undefined : icon),
    describedBy: { args: { type: 'object', properties: { cwd: { type: 'string' } } } },
    execute: args =>
      openWorkbench(app, (args.cwd as string | undefined) ?? browserFactory.tracker.currentWidget?.model.path ?? '')
  });
  app.commands.addCommand(OPEN_COMMAND, {
    label: 'Open with Subspace Lab',
    icon,
    describedBy: { args: { type: 'object', properties: {} } },
    isVisible: () => getSelectedDataPaths().length > 0,
    execute: async () => {
      for (const filePath of getSelectedDataPaths()) {
        await openFile(filePath);
      }
    }
  });

  launcher?.add({ command: NEW_COMMAND, category: 'Notebook', rank: 10 });
  palette?.addItem({ command: NEW_COMMAND, category: 'Subspace Lab', args: { isPalette: true } });
  app.contextMenu.addItem({ command: OPEN_COMMAND, selector: '.jp-DirListing-item', rank: 1.5 });

  const requestedPath = popRequestedPath();
  if (requestedPath !== null) {
    void app.restored.then(() => openFile(requestedPath));
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'subspace-lab:plugin',
  description: 'Opens data files in the Subspace Lab workbench.',
  autoStart: true,
  requires: [IFileBrowserFactory],
  optional: [ILauncher, ICommandPalette],
  activate
};

export default plugin;
