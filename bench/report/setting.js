// Where and how a suite was run.
const { execFileSync } = require('node:child_process');
const os = require('node:os');
const { ioredisPackage } = require('../../test/support/ioredis');
const { serverBinary } = require('../../test/support/server-binary');
const { dependencies } = require('../package.json');

module.exports = function describeSetting(suite, { contenders, rounds }) {
  const command = ['npm run bench', ...(process.argv.length > 2 ? ['--'] : []), ...process.argv.slice(2)];
  const banner = execFileSync(serverBinary(), ['--version'], { encoding: 'utf8' });
  const [, server, version] = /^(\w+).* v=(\S+)/.exec(banner);
  const peers = new Set(contenders(suite.CONTENDERS).flatMap((id) => suite.CONTENDERS[id].package ?? []));
  const versions = [
    `Node ${process.versions.node}`,
    `${server} ${version}`,
    `ioredis ${require(`${ioredisPackage}/package.json`).version}`,
    ...[...peers].map((name) => `${name} ${dependencies[name]}`),
  ];
  const hardware = `${os.availableParallelism()} cores of ${os.cpus()[0].model.trim()}`;
  return (
    `\`${command.join(' ')}\` (rounds: ${rounds}) on ${hardware}, ${Math.round(os.totalmem() / 2 ** 30)} GB, ` +
    `${os.type()} ${os.arch()}.\n${versions.join(', ')}.`
  );
};
