// Reports each signal and ignores it. Exits on a line of input, or else after a minute.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2'])
  process.on(signal, () => console.log(`got ${signal}`));
process.stdin.on('data', () => process.exit(7));
setTimeout(() => process.exit(1), 60_000);
console.log(`ready ${process.pid}`);
