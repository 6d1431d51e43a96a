// The same workloads on redis-baton and on the other libraries.
const { spawnSync } = require('node:child_process');
const { buildJava, missingJavaTools } = require('../../test/interop/build-java');
const { connect, startSingle } = require('../../test/support');
const { JavaContender } = require('../java');
const { measureFresh } = require('../measure');
const { startWorker, stopWorkers } = require('../processes');
const { interleave, median } = require('../rounds');
const { CONTENDERS } = require('../workers/contenders');

const DELAY_MS = 1;
const PINGS = 200;

const FREE = { processes: 1, body: 'empty', warmupMs: 1000, ms: 600 };
const CONTENDED = { processes: 4, callers: 8, oneName: true, body: 'counter', warmupMs: 800, ms: 1500 };
const WORKLOADS = {
  single: { ...FREE, title: 'One caller, free locks', callers: 1 },
  distinct: { ...FREE, title: '256 callers in one process, distinct names', callers: 256 },
  // Bound by the processor, so compiling would show most here.
  contended: { ...CONTENDED, title: '4 processes x 8 callers, one name, GET and SET inside', warmupMs: 1600 },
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

function describeJava(classPath, warmupMs) {
  const [runtime] = spawnSync('java', ['--version'], { encoding: 'utf8' }).stdout.split('\n');
  const [, version] = /redisson-([\d.]+)\.jar/.exec(classPath);
  return `Java is Redisson ${version} on ${runtime}, warmed up for ${warmupMs / 1000} s.`;
}

async function run(options) {
  const workloads = options.workloads(WORKLOADS);
  const missing = missingJavaTools();
  const wanted = options.contenders(CONTENDERS).filter((id) => options.java || !CONTENDERS[id].java);
  const ids = wanted.filter((id) => missing.length === 0 || !CONTENDERS[id].java);
  let java =
    ids.length < wanted.length && `Java Redisson was left out: PATH has no ${missing.join(' and no ')}.`;
  if (ids.length === 0) throw new Error(java || 'With --no-java, no contender is left.');

  const jvms = {};
  const deployment = await startSingle();
  const proxy = startWorker('delay-proxy', {});
  try {
    const direct = deployment.description;
    const [node] = direct.nodes;
    const delayed = { ...direct, nodes: [{ ...node, port: await proxy.call('listen', node, DELAY_MS) }] };
    const roundTrips = { direct: await roundTripMs(direct), delayed: await roundTripMs(delayed) };

    let classPath;
    for (const id of ids.filter((id) => CONTENDERS[id].java)) {
      console.error(`${id}: warming up`);
      classPath ??= buildJava();
      java = describeJava(classPath, options.javaWarmupMs);
      jvms[id] = new JavaContender(classPath, CONTENDERS[id].java, CONTENDED.processes);
      await jvms[id].warmUp(deployment, CONTENDED, options.javaWarmupMs);
    }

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
        jvms[id]
          ? jvms[id].measure(setting)
          : measureFresh({
              id,
              ...setting,
              profile: CONTENDERS[id].ours && options.profile(name, id, round),
            }),
      );
    }
    return { figures, roundTrips, java };
  } finally {
    await Promise.all([stopWorkers([proxy]), ...Object.values(jvms).map((jvm) => jvm.stop())]);
    await deployment.stop();
  }
}

module.exports = { CONTENDERS, WORKLOADS, run };
