// Where and how the benchmark was run.
import { execFileSync } from 'node:child_process';
import os from 'node:os';
import { join } from 'node:path';
import { ROOT, serverBinary } from '../../testbed';

export function describeMachine(): string {
  const banner = execFileSync(serverBinary(), ['--version'], { encoding: 'utf8' });
  const [, server, version] = /^(\w+).* v=(\S+)/.exec(banner) ?? [];
  const peers: Record<string, string> = require(join(ROOT, 'bench/package.json')).dependencies;
  const versions = [
    `Node ${process.versions.node}`,
    `${server} ${version}`,
    `ioredis ${require('ioredis/package.json').version}`,
    ...Object.entries(peers).map((entry) => entry.join(' ')),
  ];
  const cores = `${os.availableParallelism()} cores of ${os.cpus()[0]?.model.trim()}`;
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GB`;
  return `The machine has ${cores} and ${memory}, and runs ${os.type()} ${os.arch()}.\nThe versions are ${versions.join(', ')}.`;
}

export function describeRun(rounds: number, ms: number): string {
  const command = ['npm run bench', ...(process.argv.length > 2 ? ['--'] : []), ...process.argv.slice(2)];
  const count = rounds === 1 ? 'one round' : `${rounds} rounds`;
  return `Measured by \`${command.join(' ')}\`, with ${count}. This part took ${Math.round(ms / 1000)} s.`;
}
