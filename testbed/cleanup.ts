// Makes sure that nothing outlives its test file or its parent, even a parent that gets SIGKILL.
//
//   const { exited, kill } = supervise(spawn(...));   // exited: Promise<{ code, signal }>
//   const { path, remove } = temporaryFolder();
//   const forget = stopWithTestFile(() => thing.stop());
import { spawn, type ChildProcess } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

declare global {
  /** Under jest, the tests' environment provides this set, and runs what is left in it. */
  var pendingStops: Set<() => unknown> | undefined;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Why the process could not be started. */
  error?: Error;
}

export interface Supervisor {
  exited: Promise<Exit>;
  kill: (signal?: NodeJS.Signals) => Promise<Exit>;
}

export function stopWithTestFile(stop: () => unknown): () => void {
  globalThis.pendingStops?.add(stop);
  return () => void globalThis.pendingStops?.delete(stop);
}

/** A shell waits on a pipe from us. A line dismisses it; if we die first, it runs the command. */
function ifOrphaned(command: string, argument: string): () => void {
  const guard = spawn('/bin/sh', ['-c', `read line || { ${command} "$1"; }`, 'guard', argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.unref();
  (guard.stdin as Socket).unref();
  guard.stdin.on('error', () => {});
  return () => void guard.stdin.end('\n');
}

export function supervise(child: ChildProcess): Supervisor {
  const dismiss = child.pid ? ifOrphaned('kill -9', String(child.pid)) : () => {};
  const exited = new Promise<Exit>((resolve) => {
    child.on('exit', (code, signal) => resolve({ code, signal }));
    child.on('error', (error) => child.pid || resolve({ code: null, signal: null, error }));
  });
  const kill = (signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> => {
    child.kill(signal);
    return exited;
  };
  const forget = stopWithTestFile(kill);
  void exited.then(dismiss).then(forget);
  return { exited, kill };
}

export function temporaryFolder(): { path: string; remove: () => void } {
  const path = mkdtempSync(join(tmpdir(), 'redis-baton-'));
  // The pause lets whatever writes there be killed first.
  const dismiss = ifOrphaned('sleep 1; rm -rf', path);
  const remove = (): void => {
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
    dismiss();
  };
  return { path, remove };
}
