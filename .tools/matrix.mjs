// `npm run test:matrix`: the conformance suite on every supported server, ioredis and Node, from conda-forge.
//
// Each combination runs it on one server, and on one of the other topologies. Those take turns, so that each of them
// meets every server with every ioredis, and every Node with every ioredis.
//
//   npm run test:matrix -- --server valkey --ioredis 5 --node 24   # a part; each option may be repeated
//   npm run test:matrix -- --topology cluster --topology quorum    # these in place of the one whose turn it is
//   npm run test:matrix -- -- -t 'arrival order'                   # what follows the second -- goes to jest
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { compile } from './compile.mjs';

compile('testbed');
const { condaProgram } = await import('../.cache/build/testbed/conda-programs.js');
const { CACHE } = await import('../.cache/build/testbed/paths.js');

const SERVERS = {
  'redis6.2': ['redis-server=6.2', 'redis-server'],
  redis7: ['redis-server=7', 'redis-server'],
  redis8: ['redis-server=8', 'redis-server'],
  valkey: ['valkey-server', 'valkey-server'],
};
const AXES = { server: Object.keys(SERVERS), ioredis: ['5.4', '5', '6'], node: ['20', '22', '24', '26'] };
const TOPOLOGIES = ['replicated', 'sentinel', 'cluster', 'quorum'];
const HOME = join(CACHE, 'matrix');
const require = createRequire(import.meta.url);

function readArguments() {
  const axes = Object.entries({ ...AXES, topology: TOPOLOGIES });
  const options = Object.fromEntries(
    axes.map(([axis, all]) => [axis, { type: 'string', multiple: true, default: axis in AXES ? all : [] }]),
  );
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  for (const [axis, all] of axes) {
    const unknown = values[axis].find((value) => !all.includes(value));
    if (unknown !== undefined)
      throw new Error(`--${axis} must be one of ${all.join(', ')}; got ${JSON.stringify(unknown)}.`);
  }
  return { chosen: values, jestArguments: positionals };
}

function fetchProgram(name, spec, program) {
  const file = condaProgram(name, spec, program);
  const [version] = /\d+\.\d+\.\d+/.exec(execFileSync(file, ['--version'], { encoding: 'utf8' }));
  return { name, file, version };
}

function topologyOf(combination) {
  const turn = Object.entries(AXES).reduce((sum, [axis, all]) => sum + all.indexOf(combination[axis]), 0);
  return TOPOLOGIES[turn % TOPOLOGIES.length];
}

function runSuite(server, ioredis, node, topologies, jestArguments) {
  const stem = join(HOME, `${server.name}-ioredis${ioredis}-${node.name}`);
  const [report, log] = [`${stem}.json`, `${stem}.log`];
  fs.rmSync(report, { force: true });
  const output = fs.openSync(log, 'w');
  const start = performance.now();
  const { status } = spawnSync(
    node.file,
    [
      require.resolve('jest/bin/jest'),
      'test/conformance/single.test.ts',
      ...topologies.map((topology) => `test/topologies/conformance-${topology}.test.ts`),
      '--json',
      `--outputFile=${report}`,
      ...jestArguments,
    ],
    {
      stdio: ['ignore', output, output],
      env: {
        ...process.env,
        PATH: dirname(node.file) + delimiter + process.env.PATH,
        REDIS_SERVER: server.file,
        IOREDIS: ioredis,
      },
    },
  );
  fs.closeSync(output);
  const { numPassedTests = 0, numFailedTests = 0 } = fs.existsSync(report)
    ? JSON.parse(fs.readFileSync(report, 'utf8'))
    : {};
  const ok = status === 0 && numPassedTests > 0;
  if (!ok) process.exitCode = 1;
  return [
    `${server.name === 'valkey' ? 'Valkey' : 'Redis'} ${server.version}`,
    require(`${require('../test/support/ioredis.js').PACKAGES[ioredis]}/package.json`).version,
    node.version,
    topologies.join(),
    numPassedTests,
    numFailedTests,
    Math.round((performance.now() - start) / 1000),
    ok ? 'ok' : `FAILED, see ${relative('.', log)}`,
  ];
}

const printRow = (cells) =>
  console.log(
    cells
      .map((cell, column) => `${cell} `.padEnd({ 0: 15, 3: 12 }[column] ?? 9))
      .join('')
      .trimEnd(),
  );

try {
  const { chosen, jestArguments } = readArguments();
  const servers = chosen.server.map((name) => fetchProgram(name, ...SERVERS[name]));
  const nodes = chosen.node.map((major) => ({
    major,
    ...fetchProgram(`node${major}`, `nodejs=${major}`, 'node'),
  }));
  printRow(['server', 'ioredis', 'Node', 'topology', 'passed', 'failed', 'seconds', 'result']);
  for (const server of servers) {
    for (const ioredis of chosen.ioredis) {
      for (const node of nodes) {
        const inTurn = topologyOf({ server: server.name, ioredis, node: node.major });
        const topologies = chosen.topology.length > 0 ? chosen.topology : [inTurn];
        printRow(runSuite(server, ioredis, node, topologies, jestArguments));
      }
    }
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
