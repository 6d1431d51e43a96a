// One run of one workload: drives the processes, checks exclusion and works out the figures.
const assert = require('node:assert');
const { setTimeout: sleep } = require('node:timers/promises');
const { startWorker, stopWorkers } = require('./processes');

const sum = (values) => values.reduce((total, value) => total + value, 0);

async function redisCpuUs({ servers }) {
  const infos = await Promise.all(servers.map((server) => server.info('cpu')));
  return 1e6 * sum(infos.map((info) => Number(info.used_cpu_sys) + Number(info.used_cpu_user)));
}

/** The holds of all processes, in order of entry. */
function holdsOf(reports) {
  const times = reports.flatMap((report) => report.holds);
  const holds = Array.from({ length: times.length / 2 }, (_, i) => ({
    entered: times[2 * i],
    exited: times[2 * i + 1],
  }));
  return holds.sort((a, b) => a.entered - b.entered);
}

function assertExclusion(holds, admits) {
  let inside = [];
  for (const hold of holds) {
    inside = [...inside.filter(({ exited }) => exited > hold.entered), hold];
    assert(inside.length <= admits, `Exclusion failed: ${inside.length} holders were inside at once.`);
  }
}

async function drive(workers, deployment, workload, { warmupMs, ms }) {
  const from = (await workers[0].call('now')) + warmupMs;
  const to = from + ms;
  const [reports, cpuAtStart, cpuAtEnd] = await Promise.all([
    Promise.all(workers.map((worker) => worker.call('run', workload, from, to))),
    ...[warmupMs, warmupMs + ms].map((delay) => sleep(delay).then(() => redisCpuUs(deployment))),
  ]);
  return { reports, from, to, redisUs: cpuAtEnd - cpuAtStart };
}

/** Free locks get the code compiled, which a few hundred contended turns would not. */
const warmUp = (workers, deployment, ms) =>
  drive(workers, deployment, { callers: 4, body: 'empty' }, { warmupMs: 0, ms });

async function measure(workers, deployment, workload, timing, admits = 1) {
  if (workload.body === 'counter') await deployment.admin.del('counter');
  const { reports, from, to, redisUs } = await drive(workers, deployment, workload, timing);

  const holds = holdsOf(reports);
  assert(!reports.some((report) => report.probeFailed), 'Exclusion failed: the probe got in.');
  assertExclusion(holds, admits);
  if (workload.body === 'counter')
    assert.equal(Number(await deployment.admin.get('counter')), holds.length, 'An update was lost.');

  const count = workload.oneName
    ? holds.filter(({ entered }) => entered >= from).length
    : sum(reports.map((report) => report.calls));
  // A contender that stalls for the whole run has one long gap.
  const perCall = (total) => total / Math.max(count, 1);
  const heldMs = sum(
    holds.map(({ entered, exited }) => Math.max(0, Math.min(exited, to) - Math.max(entered, from))),
  );
  return {
    throughput: (count * 1000) / timing.ms,
    ...(workload.oneName && {
      idleMs: perCall(timing.ms - heldMs),
      longestWaitMs: Math.max(...reports.map((report) => report.longestWaitMs)),
    }),
    clientUs: perCall(sum(reports.map((report) => report.cpuUs))),
    redisUs: perCall(redisUs),
  };
}

/** Measures a Node contender in processes of its own. `route` is how they reach the deployment. */
async function measureFresh({ id, admits, deployment, route, workload, timing, profile }) {
  const workers = Array.from({ length: workload.processes }, (_, i) =>
    startWorker('callers', { profile: profile && `${profile}.process${i + 1}` }),
  );
  try {
    await Promise.all(workers.map((worker) => worker.call('open', id, route ?? deployment.description)));
    if (workload.processes === 1) return await measure(workers, deployment, workload, timing, admits);
    const warmupMs = timing.warmupMs / 2;
    await warmUp(workers, deployment, warmupMs);
    return await measure(workers, deployment, workload, { ...timing, warmupMs }, admits);
  } finally {
    await stopWorkers(workers);
    await Promise.all((await deployment.primaries()).map(({ admin }) => admin.flushall()));
  }
}

module.exports = { measure, measureFresh, warmUp };
