// Makes sure that nothing outlives its test file or its parent, even a parent that gets SIGKILL.
//
//   const { exited, kill } = supervise(spawn(...));   // exited: Promise<{ code, signal }>
//   const { path, remove } = temporaryFolder();
//   const forget = stopWithTestFile(() => thing.stop());
const { spawn } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

/** jest-environment.js provides the set, and runs what is left in it. */
function stopWithTestFile(stop) {
  globalThis.pendingStops?.add(stop);
  return () => void globalThis.pendingStops?.delete(stop);
}

/** A shell waits on a pipe from us. A line dismisses it; if we die first, it runs the command. */
function ifOrphaned(command, argument) {
  const guard = spawn('/bin/sh', ['-c', `read line || { ${command} "$1"; }`, 'guard', argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.unref();
  guard.stdin.unref();
  guard.stdin.on('error', () => {});
  return () => void guard.stdin.end('\n');
}

function supervise(child) {
  const dismiss = child.pid ? ifOrphaned('kill -9', String(child.pid)) : () => {};
  const exited = new Promise((resolve) => {
    child.on('exit', (code, signal) => resolve({ code, signal }));
    child.on('error', (error) => child.pid || resolve({ code: null, signal: null, error }));
  });
  const kill = (signal = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  const forget = stopWithTestFile(kill);
  void exited.then(dismiss).then(forget);
  return { exited, kill };
}

function temporaryFolder() {
  const path = mkdtempSync(join(tmpdir(), 'redis-baton-'));
  // The pause lets whatever writes there be killed first.
  const dismiss = ifOrphaned('sleep 1; rm -rf', path);
  const remove = () => {
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
    dismiss();
  };
  return { path, remove };
}

module.exports = { stopWithTestFile, supervise, temporaryFolder };
