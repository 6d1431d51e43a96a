// Things that happen to a running server, for the scenarios and the fault harness alike.
const { randomBytes } = require('node:crypto');
const { until } = require('.');

const EVICTION_POLICIES = [
  'volatile-lru',
  'allkeys-lru',
  'volatile-ttl',
  'allkeys-random',
  'volatile-lfu',
  'allkeys-lfu',
  'volatile-random',
];

const ROOM_BYTES = 2 ** 20;
const VALUE_BYTES = 2 ** 15;
/** A cache is read more often than a lock is renewed, which is what counts under the LFU policies. */
const READS = 300;

/**
 * Limits the memory, and writes a cache into it until `isEnough(roomsWritten)`. Then removes both.
 * In Cluster, `tag` must be a hash tag of that server's.
 */
async function fillMemory(server, isEnough, tag = '') {
  const { admin } = server;
  const keys = [];
  await admin.config('SET', 'maxmemory', Number((await server.info('memory')).used_memory) + ROOM_BYTES);
  do {
    const batch = admin.pipeline();
    for (let written = 0; written < ROOM_BYTES; written += VALUE_BYTES) {
      const key = `${tag}cache:${keys.length}`;
      keys.push(key);
      batch.set(key, Buffer.alloc(VALUE_BYTES), 'EX', 3600).touch(Array(READS).fill(key));
    }
    // Writes that a full server refuses are part of it.
    await batch.exec();
  } while (!(await isEnough((keys.length * VALUE_BYTES) / ROOM_BYTES)));
  await admin.config('SET', 'maxmemory', 0);
  await admin.unlink(keys);
}

// The clock stands still inside a script on some servers, so this one spins until it is killed.
const ENDLESS = 'while true do end';

/** Keeps the server busy with a script while `during` runs. It answers BUSY after `busyAfterMs`, and nothing before. */
async function whileBusy(server, during, busyAfterMs = 5000) {
  const other = server.admin.duplicate();
  try {
    await other.config('SET', 'lua-time-limit', busyAfterMs);
    const ended = other.eval(ENDLESS, 0).catch(() => {});
    try {
      await during();
    } finally {
      await until(() => server.admin.script('KILL'));
      await ended;
    }
  } finally {
    other.disconnect();
  }
}

const BALLAST_KEYS = 400;
const LOAD_MICROSECONDS_PER_KEY = 100_000;

/** Restarts a replica whose copy would take 40 s to load, and runs `during` while it does. */
async function whileReloading(replica, primary, during, tag = '') {
  const keys = Array.from({ length: BALLAST_KEYS }, (_, n) => `${tag}ballast:${n}`);
  // Random, since the replica answers only after each so many bytes, which must not shrink.
  await primary.admin.mset(keys.flatMap((key) => [key, randomBytes(1100)]));
  replica.configure([
    `key-load-delay ${LOAD_MICROSECONDS_PER_KEY}`,
    'loading-process-events-interval-bytes 1024',
  ]);
  await replica.restart();
  replica.configure(['key-load-delay 0']);
  await until(async () => (await replica.info('persistence')).loading === '1');
  try {
    await during();
  } finally {
    await replica.admin.config('SET', 'key-load-delay', 0);
  }
  await primary.admin.unlink(keys);
}

/** Sends a route's new connections for one server to another, as a change in DNS or a load balancer does. */
function repoint(route, from, to) {
  route.proxyOf(from).target = to;
}

module.exports = { EVICTION_POLICIES, fillMemory, repoint, whileBusy, whileReloading };
