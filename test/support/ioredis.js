// Chooses the version of ioredis: `IOREDIS=5 npm test`. The default is the installed `ioredis` (6).
//
// Loading this file redirects 'ioredis' for the whole process, the library included, and for every Node
// process started from it. A script outside jest must load test/support before 'ioredis' or 'redis-baton'.
const Module = require('node:module');
const { pathToFileURL } = require('node:url');
const { isMainThread } = require('node:worker_threads');

const PACKAGES = { 5.4: 'ioredis54', 5: 'ioredis5', 6: 'ioredis' };
const major = process.env.IOREDIS || '6';
if (!Object.hasOwn(PACKAGES, major))
  throw new Error(`IOREDIS must be 5.4, 5 or 6; got ${JSON.stringify(major)}.`);
const ioredisPackage = PACKAGES[major];

// Inside jest, moduleNameMapper does this.
if (ioredisPackage !== 'ioredis' && isMainThread && typeof jest === 'undefined') {
  const file = require.resolve(ioredisPackage);
  const resolve = Module._resolveFilename.bind(Module);
  Module._resolveFilename = (request, ...rest) => (request === 'ioredis' ? file : resolve(request, ...rest));

  const url = JSON.stringify(pathToFileURL(file).href);
  const hook = `export const resolve = (name, context, next) => next(name === 'ioredis' ? ${url} : name, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);

  const preload = `--require ${JSON.stringify(__filename)}`;
  const { NODE_OPTIONS = '' } = process.env;
  if (!NODE_OPTIONS.includes(preload)) process.env.NODE_OPTIONS = `${NODE_OPTIONS} ${preload}`;
}

module.exports = { ioredisPackage, PACKAGES };
