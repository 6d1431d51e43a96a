#!/usr/bin/env node
import { EXIT, explain } from './failures';
import { complain } from './output';
import { runProgram } from './program';

// A reader that has had enough, such as `head`, is no failure. `run` writes nothing here, so no lock is held.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') complain(`Cannot write the output (${error.message}).`);
  process.exit(error.code === 'EPIPE' ? 0 : EXIT.failed);
});
process.stderr.on('error', () => {});

runProgram(process.argv.slice(2)).catch((error: unknown) => {
  const { exitCode, message } = explain(error);
  if (message) complain(message);
  process.exitCode = exitCode;
});
