// Deliberately broken locks: each is a small edit to the built library, Lua included, made as a worker loads it.
const Module = require('node:module');
const { sep } = require('node:path');

const LUA = 'stores/redis/lua-source.js';

/** For each, the edits: [file in dist/, what to find, what to put there]. Most Lua is in several scripts. */
const DEFECTS = {
  'a writer is admitted beside readers': [
    [LUA, /not lock.shared or mode == 'x' then/g, 'not lock.shared then'],
  ],
  'a semaphore admits a permit too many': [[LUA, /<= tonumber\(capacity\)/g, '<= capacity + 1']],
  'the signal aborts after the lease': [
    ['leasing/lease.js', 'return expiresAt -', 'return expiresAt + 400 -'],
  ],
  'a holder that is cut off is not told': [
    ['leasing/lease.js', /(?<=^ +#setAlarm\(\) \{)/m, 'if (!this.fixed) return;'],
  ],
  'once keeps nothing': [[LUA, /if keep then/g, 'if false then']],
  'locks are granted during the grace': [[LUA, /sender.grace = tonumber\(ARGV\[3\]\)/g, '']],
  'holds are not written back': [['stores/redis/operations.js', 'if (!leftMs ||', 'if (true ||']],
  'the queue is served from its tail': [
    [LUA, /'ZRANGE', lock.queue, '0', '1'/g, "'ZREVRANGE', lock.queue, '0', '1'"],
  ],
  'tokens start over': [['ownership/owner.js', 'this.token = token', 'this.token = token % 1e5 + 1']],
  're-entries do not take turns': [
    ['ownership/section.js', 'this.#used + child.#weight <=', 'child.#weight <='],
  ],
  'a relay has too many turns': [
    [LUA, /RELAY_TURNS = 2000, 5000, 16/g, 'RELAY_TURNS = 2000, 5000, 32'],
    ['stores/store.js', 'RELAY_TURNS = 16', 'RELAY_TURNS = 32'],
    ['leasing/relay.js', 'RELAY_MS = 50', 'RELAY_MS = 500'],
  ],
  'a relay lasts too long': [['leasing/relay.js', 'RELAY_MS = 50', 'RELAY_MS = 500']],
  'a relay serves latecomers': [
    ['leasing/relay.js', 'lateFrom: last.wait.sequence + 1', 'lateFrom: Infinity'],
  ],
  'waiters are never woken': [
    ['leasing/wait.js', /(?<=^ +offer\(grant\) \{)/m, 'return;'],
    ['leasing/line.js', /(?<=^ +wake\(ms\) \{)/m, 'return;'],
  ],
  'a key outlives its use': [[LUA, /call\('UNLINK', lock.state\)/g, "call('SET', lock.state .. ':old', 1)"]],
  'a rejection goes unhandled': [
    ['leasing/lease.js', /(?<=^ +async extend\(ms\) \{)/m, 'Promise.reject(new Error("stray"));'],
  ],
};

function installDefect(name) {
  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, path, ...rest) {
    for (const [file, find, replacement] of DEFECTS[name]) {
      if (!path.endsWith(`/dist/${file}`.replaceAll('/', sep))) continue;
      const edited = source.replace(find, replacement);
      if (edited === source) throw new Error(`The defect "${name}" no longer fits ${file}.`);
      source = edited;
    }
    return compile.call(this, source, path, ...rest);
  };
}

module.exports = { installDefect };
