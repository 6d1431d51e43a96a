// The same workloads on redis-baton and on the other libraries.
const { connect, startSingle } = require('../../test/support');
const { measureFresh } = require('../measure');
const { startWorker, stopWorkers } = require('../processes');
const { interleave, median } = require('../rounds');
const { CONTENDERS } = require('../workers/contenders');

const DELAY_MS = 1;
const PINGS = 200;

const FREE = { processes: 1, body: 'empty', warmupMs: 600, ms: 800 };
const CONTENDED = { processes: 4, callers: 8, oneName: true, body: 'counter', warmupMs: 800, ms: 1500 };
const WORKLOADS = {
  single: { ...FREE, title: 'One caller, free locks', callers: 1 },
  distinct: { ...FREE, title: '256 callers in one process, distinct names', callers: 256 },
  contended: { ...CONTENDED, title: '4 processes x 8 callers, one name, GET and SET inside' },
  latency: { ...CONTENDED, title: `The same through a proxy adding ${DELAY_MS} ms each way`, delayed: true },
  paced: {
    ...CONTENDED,
    title: '4 processes x 2 callers, one name, hold 2 ms, rest 5 ms',
    callers: 2,
    body: 'sleep',
    holdMs: 2,
    restMs: 5,
  },
};

async function roundTripMs(route) {
  const { redis, close } = connect(route);
  const times = [];
  for (let i = 0; i < PINGS; i++) {
    const sent = performance.now();
    await redis.ping();
    times.push(performance.now() - sent);
  }
  close();
  return median(times);
}

async function run(options) {
  const workloads = options.workloads(WORKLOADS);
  const ids = options.contenders(CONTENDERS).filter((id) => !CONTENDERS[id].java);
  const deployment = await startSingle();
  const proxy = startWorker('delay-proxy', {});
  try {
    const direct = deployment.description;
    const [node] = direct.nodes;
    const delayed = { ...direct, nodes: [{ ...node, port: await proxy.call('listen', node, DELAY_MS) }] };
    const roundTrips = { direct: await roundTripMs(direct), delayed: await roundTripMs(delayed) };

    const figures = {};
    for (const name of workloads) {
      const workload = WORKLOADS[name];
      const setting = {
        deployment,
        route: workload.delayed ? delayed : direct,
        workload,
        timing: options.timing(workload),
      };
      figures[name] = await interleave(name, ids, options.rounds, (id, round) =>
        measureFresh({ id, ...setting, profile: CONTENDERS[id].ours && options.profile(name, id, round) }),
      );
    }
    return { figures, roundTrips };
  } finally {
    await stopWorkers([proxy]);
    await deployment.stop();
  }
}

module.exports = { CONTENDERS, WORKLOADS, run };
