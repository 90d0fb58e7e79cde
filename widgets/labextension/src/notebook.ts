import { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';

import { isAbsolutePath } from './files';

/** Create a notebook in `directory`, and run a cell that shows a workbench, on `dataPath` if it is given. */
export async function openWorkbench(app: JupyterFrontEnd, directory: string, dataPath?: string): Promise<void> {
  const kernelSpecManager = app.serviceManager.kernelspecs;
  await kernelSpecManager.ready;
  const kernelName = kernelSpecManager.specs?.kernelspecs.python3 ? 'python3' : kernelSpecManager.specs?.default;
  const createNotebookFile = (path: string) => app.serviceManager.contents.newUntitled({ path, type: 'notebook' });

  // The data's directory is often read-only, and the notebook then goes to the server's root. Only an attempt tells,
  // because the server's `writable` ignores access control lists.
  const { path: notebookPath } = await createNotebookFile(directory).catch(() => createNotebookFile(''));
  const notebookDirectory = PathExt.dirname(notebookPath);
  const notebookPanel: NotebookPanel | undefined = await app.commands.execute('docmanager:open', {
    path: notebookPath,
    factory: 'Notebook',
    kernel: { name: kernelName }
  });
  if (!notebookPanel) {
    return;
  }
  await notebookPanel.context.ready;
  await notebookPanel.sessionContext.ready;

  const toKernelPath = (path: string) => (isAbsolutePath(path) ? path : PathExt.relative(notebookDirectory, path));
  // A JSON string is a valid Python string literal, so a file name cannot inject code.
  const pathLiteral = dataPath ? JSON.stringify(toKernelPath(dataPath)) : '';
  notebookPanel.content.widgets[0].model.sharedModel.setSource(
    `from subspace_widgets import Workbench\n\nworkbench = Workbench(${pathLiteral})\nworkbench`
  );
  await NotebookActions.run(notebookPanel.content, notebookPanel.sessionContext);
  // After a page reload, the widget is restored only if the notebook was saved.
  await notebookPanel.context.save();
}
