// Whether the costs stay flat as queues, held locks and uptime grow.
const { spawnSync } = require('node:child_process');
const { startSingle } = require('../../test/support');
const { startWorker, stopWorkers } = require('../processes');
const { interleave } = require('../rounds');

const QUEUE_SIZES = [100, 10_000];
const LOGGED_US = 200;
const SCRIPT_LIMIT_US = 5000;
// A collector that tidies up in the background would be taken for the work of heartbeats.
const V8_FLAGS = ['--expose-gc', '--no-concurrent-sweeping', '--no-memory-reducer'];

/** SLOWLOG would count the time for which Node's threads push Redis off its core. Only Linux has `taskset`. */
function pin(pid, core) {
  spawnSync('taskset', ['--all-tasks', '--cpu-list', '--pid', String(core), String(pid)]);
}

/** Runs `use` on a fresh process, and adds what SLOWLOG saw of the scripts. */
async function inFreshProcess({ admin, description }, profile, use) {
  const worker = startWorker('growth', { profile, execArgv: V8_FLAGS });
  try {
    pin(worker.pid, 1);
    await admin.slowlog('RESET');
    const figures = await use((method, ...args) => worker.call(method, description, ...args));
    const scripts = (await admin.slowlog('GET', -1)).filter(([, , , [command]]) => /^eval/i.test(command));
    const durations = scripts.map(([, , us]) => us);
    return {
      ...figures,
      longestScriptUs: durations.reduce((a, b) => Math.max(a, b), LOGGED_US),
      slowScripts: durations.filter((us) => us > SCRIPT_LIMIT_US).length,
    };
  } finally {
    await stopWorkers([worker]);
    await admin.flushall();
  }
}

const oneRun = (method, count) => (deployment, options) => {
  console.error(`${method}: one run`);
  return inFreshProcess(deployment, options.profile(method, 'getLock', 1), (call) => call(method, count));
};

const WORKLOADS = {
  waiters: (deployment, options) =>
    interleave('waiters', QUEUE_SIZES, options.rounds, (size, round) =>
      inFreshProcess(deployment, options.profile('waiters', size, round), async (call) => {
        // Or filling the long queue would warm up the code for that one alone.
        await call('queue', 1000, { heartbeats: 0 });
        return call('queue', size, { heartbeats: 1 });
      }),
    ),
  held: oneRun('held', 100_000),
  heap: oneRun('heap', 1_000_000),
};

async function run(options) {
  const deployment = await startSingle({
    args: ['--slowlog-log-slower-than', LOGGED_US, '--slowlog-max-len', 100_000],
  });
  try {
    pin(deployment.servers[0].pid, 0);
    const results = {};
    for (const name of options.workloads(WORKLOADS))
      results[name] = await WORKLOADS[name](deployment, options);
    return results;
  } finally {
    await deployment.stop();
  }
}

module.exports = { CONTENDERS: {}, QUEUE_SIZES, SCRIPT_LIMIT_US, WORKLOADS, run };
