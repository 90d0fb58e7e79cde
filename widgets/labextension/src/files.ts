/** Extensions of the files that `subspace_lab` reads. A test compares them with the library's list. */
const TEXT_EXTENSIONS = ['.csv', '.tsv', '.txt', '.jsonl', '.ndjson'];
const COMPRESSION_EXTENSIONS = ['', '.gz', '.bz2', '.xz', '.zip'];
const BINARY_EXTENSIONS = ['.xlsx', '.xlsm', '.xls', '.ods', '.parquet', '.arff', '.nc', '.nc4', '.cdf', '.zarr'];

const DATA_EXTENSIONS = [
  ...TEXT_EXTENSIONS.flatMap(text => COMPRESSION_EXTENSIONS.map(compression => text + compression)),
  ...BINARY_EXTENSIONS
];

export function isDataFile(fileName: string): boolean {
  return DATA_EXTENSIONS.some(extension => fileName.toLowerCase().endsWith(extension));
}

/** Whether `filePath` is a path of the file system, on POSIX or Windows, and not one relative to the server's root. */
export function isAbsolutePath(filePath: string): boolean {
  return /^([A-Za-z]:)?\//.test(filePath);
}
