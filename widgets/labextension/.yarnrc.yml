nodeLinker: node-modules
enableTelemetry: false
