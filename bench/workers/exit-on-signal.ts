// Node writes a CPU profile on exit, but not when a signal kills it.
process.on('SIGTERM', () => process.exit());
